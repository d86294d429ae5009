#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "pipeline/cascades.h"
#include "pipeline/context.h"
#include "pipeline/documents.h"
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
          Documents& documents, const std::map<std::string, uint64_t>& partial);

  // With `replayed`, the sink may already hold any state that the changes pass through.
  void Apply(Batch& batch, bool replayed);

  // For the checkpoint.
  std::map<std::string, uint64_t> partial() const;

 private:
  void TakeRowChanges(Batch& batch);
  void Reset(const Change& change);
  void Take(const Change& change);
  void Invalidate(const Change& change);
  void AppendEvents();
  void RemovePassedKeys();
  void Recall();
  void RecallFrom(const View& view, const std::vector<uint32_t>& numbers);
  void RemoveOldKeys(const NetRow& row, bool unmoved);
  bool MustBeRead(const NetRow& row, bool whole) const;
  void WriteRow(const NetRow& row, bool unmoved);

  Context& context_;
  Ledger& ledger_;
  StaleRows& stale_;
  Cascades& cascades_;
  Documents& documents_;
  Net net_;
  bool replayed_ = false;
  std::vector<Change> taken_;  // Those that feeds need, or all if they are replayed.
  Arena recalled_;
  std::map<uint32_t, uint64_t> to_skip_;
  std::map<uint32_t, uint64_t> unfinished_;
  std::vector<const View*> changed_views_;

  absl::flat_hash_map<std::string, const View*> invalidated_;
};

}  // namespace freshet
