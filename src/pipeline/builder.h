#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/cascades.h"
#include "pipeline/context.h"
#include "pipeline/documents.h"
#include "pipeline/key_sweep.h"
#include "pipeline/ledger.h"
#include "pipeline/row_walk.h"
#include "pipeline/stale_rows.h"

namespace freshet {

// Carries out the ledger's orders while the stream runs: backfills, rebuilds, and the removal of
// entries that have left the config. Orders placed together form a pass, which copies each table's
// rows and then sweeps for all of them at once. Passes take turns, so a small table is not kept
// waiting by a large one.
class Builder final : public Job {
 public:
  // `started` hears of each table as its pass begins. `rows_per_second` is zero for no limit.
  Builder(Context& context, Ledger& ledger, StaleRows& stale, Cascades& cascades,
          Documents& documents, uint64_t rows_per_second,
          std::function<void(uint32_t table)> started)
      : context_(context),
        ledger_(ledger),
        stale_(stale),
        cascades_(cascades),
        documents_(documents),
        rows_per_second_(rows_per_second),
        started_(std::move(started)) {}

  // Removes the keys of `patterns` but for `spared`, and then the patterns from the checkpoint.
  void Retire(const std::vector<std::string>& patterns, const std::vector<std::string>& spared);
  bool retiring() const { return retiring_; }

  // Removes the keys that a set or a stream could not be added to. For before the first write.
  void RemoveMisfits();

  // Copies some of a table's rows. The checkpoint knows nothing of it.
  void CopyRange(uint32_t table, const BackfillRequest& request);

  // Whether it has work that the ledger does not list.
  bool owes_more() const { return retiring_ || ranges_ > 0; }
  // Whether it has a read under way, or could make one now.
  bool busy() const;
  bool reading_rows() const { return busy() && !passes_.empty() && passes_.front().walk; }

  bool Begin() override;
  bool Finish(const Position* position) override;

 private:
  struct Pass {
    explicit Pass(Context& context) : sweep(context) {}

    std::deque<uint32_t> to_copy;
    std::optional<RowWalk> walk;
    std::optional<BuildOrder> range;  // In place of the ledger's order.
    KeySweep sweep;
    std::set<uint32_t> swept;  // Views.
    std::vector<uint32_t> to_sweep;
    std::vector<std::string> retired;
    Clock::time_point not_before;
  };

  const BuildOrder& OrderOf(const Pass& pass, uint32_t table) const {
    return pass.range ? *pass.range : ledger_.running(table);
  }
  uint64_t RateOf(const BuildOrder& order) const {
    return order.rows_per_second != 0 ? order.rows_per_second : rows_per_second_;
  }
  bool StartPass();
  void StartTable(Pass& pass, uint32_t table);
  void ReadChunk(Pass& pass, RowWalk& walk);
  void TakeChunk(Pass& pass, RowWalk& walk);
  void CopyChunk(Pass& pass, const RowWalk& walk);
  void EndCopy(Pass& pass, uint32_t table);
  void EndPass(const Pass& pass);
  bool FinishSettled();

  Context& context_;
  Ledger& ledger_;
  StaleRows& stale_;
  Cascades& cascades_;
  Documents& documents_;
  uint64_t rows_per_second_;
  std::function<void(uint32_t)> started_;
  std::list<Pass> passes_;        // The first has the turn.
  Clock::time_point not_before_;  // For the config's limit, which all passes share.
  size_t ranges_ = 0;
  bool reading_ = false;
  bool retiring_ = false;
  // Tables that are done once the rows marked stale up to a number have been read.
  std::deque<std::pair<uint32_t, uint64_t>> settling_;
};

}  // namespace freshet
