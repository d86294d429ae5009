#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "pipeline/cascades.h"
#include "pipeline/context.h"
#include "pipeline/ledger.h"
#include "pipeline/net.h"
#include "pipeline/stale_rows.h"

namespace freshet {

// Turns batches of visible changes into staged writes. A key is always written whole. Where the log
// says only that a value is unchanged, it comes from the sink, which is exactly as of the position;
// a row with holes that remain becomes stale.
class Applier {
 public:
  // `partial` is the checkpoint's: changes at the start of the log that the sink already has.
  Applier(Context& context, Ledger& ledger, StaleRows& stale, Cascades& cascades,
          const std::map<std::string, uint64_t>& partial);

  void Apply(Batch& batch);

  // For the checkpoint.
  std::map<std::string, uint64_t> partial() const;

 private:
  void TakeRowChanges(Batch& batch);
  void Invalidate(const Change& change);
  void Recall();
  void RecallFrom(const View& view, const std::vector<uint32_t>& numbers);
  void RemoveOldKeys(const NetRow& row, bool unmoved);
  void WriteRow(const NetRow& row, bool unmoved);

  Context& context_;
  Ledger& ledger_;
  StaleRows& stale_;
  Cascades& cascades_;
  Net net_;
  Arena recalled_;
  std::map<uint32_t, uint64_t> to_skip_;
  std::map<uint32_t, uint64_t> unfinished_;
  std::vector<const View*> changed_views_;
  absl::flat_hash_set<std::string> invalidated_;
  std::string key_;
};

}  // namespace freshet
