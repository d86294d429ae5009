#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/documents.h"
#include "pipeline/exchange.h"
#include "pipeline/ledger.h"
#include "pipeline/stage.h"
#include "pipeline/stale_rows.h"

namespace freshet {

// Follows each barrier until the sink holds all that is before it, then publishes that as the
// Freshness and answers whoever asked. Those still waiting at destruction are told no.
class Barriers {
 public:
  // `owes_more` says whether there is rebuilding under way that the ledger does not list.
  Barriers(Exchange& exchange, std::shared_ptr<const Plan> plan, const Stage& stage,
           const Ledger& ledger, const StaleRows& stale, const Documents& documents, Sink& sink,
           std::function<bool()> owes_more);
  ~Barriers();
  Barriers(const Barriers&) = delete;
  Barriers& operator=(const Barriers&) = delete;

  // Requests wait here for the next Open(), whose query must begin after they have arrived.
  void Ask(std::vector<SyncRequest> requests);
  bool asked() const { return !asked_.empty(); }
  SyncDepth deepest_asked() const;
  // Only a barrier for the `whole` log says how fresh the sink is.
  void Open(Clock::time_point as_of, PositionPtr barrier, bool whole);

  void Advance(const Position& position);

  // Whether a caller needs to know that the sink is still there: it takes a commit to tell.
  bool wants_commit() const;
  bool caught_up_once() const { return caught_up_once_; }
  bool idle() const { return rounds_.empty(); }
  // Whether the log is known to go on past `position`.
  bool AheadOf(const Position& position) const {
    return !rounds_.empty() && !position.Covers(*rounds_.front().barrier);
  }
  std::optional<std::chrono::milliseconds> lag() const;

 private:
  // The steps of a round are its fields: each is set when the one before has been reached.
  struct Round {
    Clock::time_point as_of;
    PositionPtr barrier;
    bool whole = true;
    std::vector<SyncRequest> requests;
    int moves = 0;
    std::optional<uint64_t> stale_mark;
    std::optional<uint64_t> sequence;
  };

  struct RebuildWait {
    SyncRequest request;
    uint64_t order = 0;
    std::optional<uint64_t> sequence;
  };

  bool Reached(Round& round, const Position& position) const;
  void AdvanceRebuildWaits();
  void Publish();

  Exchange& exchange_;
  const Stage& stage_;
  const Ledger& ledger_;
  const StaleRows& stale_;
  const Documents& documents_;
  Sink& sink_;
  std::function<bool()> owes_more_;
  std::vector<SyncRequest> asked_;
  std::deque<Round> rounds_;
  std::deque<RebuildWait> rebuild_waits_;
  Freshness freshness_;
  uint64_t revision_ = 0;
  uint64_t readied_by_ = 0;
  bool caught_up_once_ = false;
  std::optional<Clock::duration> last_lag_;
};

}  // namespace freshet
