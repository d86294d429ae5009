#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "pipeline/cascades.h"
#include "pipeline/context.h"
#include "pipeline/documents.h"
#include "pipeline/holes.h"
#include "pipeline/ledger.h"
#include "pipeline/net.h"
#include "pipeline/stale_rows.h"

namespace freshet {

// Turns batches of visible changes into staged writes. A row with holes that Holes cannot mend
// becomes stale.
class Applier {
 public:
  // `partial` is the checkpoint's: changes at the start of the log that the sink already has.
  Applier(Context& context, Ledger& ledger, StaleRows& stale, Cascades& cascades,
          Documents& documents, const std::map<std::string, uint64_t>& partial);

  // With `replayed`, the sink may already hold any state that the changes pass through.
  void Apply(Batch& batch, bool replayed);

  // How many of the coming changes the sink already has.
  uint64_t to_skip() const;
  // For the checkpoint.
  std::map<std::string, uint64_t> partial() const;

 private:
  void TakeRowChanges(Batch& batch);
  void Reset(const Change& change);
  void Take(const Change& change);
  void Invalidate(const Change& change);
  void AppendEvents();
  void RemovePassedKeys();
  void RemoveOldKeys(const NetRow& row, bool unmoved);
  bool MustBeRead(const NetRow& row, bool whole) const;
  void WriteRow(const NetRow& row, bool unmoved);

  Context& context_;
  Ledger& ledger_;
  StaleRows& stale_;
  Cascades& cascades_;
  Documents& documents_;
  Net net_;
  Holes holes_;
  bool replayed_ = false;
  std::vector<Change> taken_;  // Those that feeds need, or all if they are replayed.
  std::map<uint32_t, uint64_t> to_skip_;
  std::map<uint32_t, uint64_t> unfinished_;
  std::vector<const View*> changed_views_;

  absl::flat_hash_map<std::string, const View*> invalidated_;
};

}  // namespace freshet
