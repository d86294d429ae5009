#include "pipeline/barriers.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace freshet {

Barriers::Barriers(Exchange& exchange, std::shared_ptr<const Plan> plan, const Stage& stage,
                   const Ledger& ledger, const StaleRows& stale, const Documents& documents,
                   Sink& sink, std::function<bool()> owes_more)
    : exchange_(exchange),
      stage_(stage),
      ledger_(ledger),
      stale_(stale),
      documents_(documents),
      sink_(sink),
      owes_more_(std::move(owes_more)),
      freshness_{.plan = std::move(plan), .stamp = stage.StampOf(stage.next())} {
  Publish();
}

Barriers::~Barriers() {
  exchange_.Close(freshness_.plan);
  for (const SyncRequest& request : asked_) request.done(false);
  for (const Round& round : rounds_) {
    for (const SyncRequest& request : round.requests) request.done(false);
  }
  for (const RebuildWait& wait : rebuild_waits_) wait.request.done(false);
}

void Barriers::Ask(std::vector<SyncRequest> requests) {
  std::ranges::move(requests, std::back_inserter(asked_));
}

SyncDepth Barriers::deepest_asked() const {
  return asked_.empty() ? SyncDepth::kLog
                        : std::ranges::max_element(asked_, {}, &SyncRequest::depth)->depth;
}

void Barriers::Open(Clock::time_point as_of, PositionPtr barrier, bool whole) {
  rounds_.push_back({as_of, std::move(barrier), whole, std::exchange(asked_, {})});
}

bool Barriers::Reached(Round& round, const Position& position) const {
  if (!round.stale_mark) {
    if (!documents_.Passed(position, round.barrier, round.moves)) return false;
    round.stale_mark = stale_.last_mark();
  }
  if (!round.sequence) {
    if (!stale_.ReadUpTo(*round.stale_mark)) return false;
    round.sequence = stage_.needed();
  }
  return stage_.durable() >= *round.sequence;
}

void Barriers::Advance(const Position& position) {
  size_t reached = 0;
  for (size_t i = 0; i < rounds_.size(); ++i) {
    if (Reached(rounds_[i], position) && reached == i) ++reached;
    if (!rounds_[i].stale_mark) break;
    caught_up_once_ = true;
  }
  for (size_t i = 0; i < reached; ++i) {
    const Round& round = rounds_[i];
    freshness_.stamp.sequence = std::max(freshness_.stamp.sequence, round.sequence.value_or(0));
    if (!round.whole) continue;
    freshness_.as_of = round.as_of;
    last_lag_ = Clock::now() - round.as_of;
  }
  // A view that has become ready is of no use until the stamp reaches the commit that made it so.
  const bool readied = freshness_.stamp.sequence < readied_by_ && readied_by_ <= stage_.durable();
  if (readied) freshness_.stamp.sequence = readied_by_;
  if (reached > 0 || readied || revision_ != ledger_.revision()) Publish();
  for (; reached > 0; --reached, rounds_.pop_front()) {
    for (SyncRequest& request : rounds_.front().requests) {
      if (request.depth == SyncDepth::kRebuilt) {
        rebuild_waits_.push_back({std::move(request), ledger_.last_order()});
      } else {
        request.done(true);
      }
    }
  }
  AdvanceRebuildWaits();
}

void Barriers::AdvanceRebuildWaits() {
  if (owes_more_()) return;
  for (RebuildWait& wait : rebuild_waits_) {
    if (!wait.sequence && ledger_.Finished(wait.order)) wait.sequence = stage_.next();
  }
  for (bool exposed = false; !rebuild_waits_.empty() && rebuild_waits_.front().sequence.value_or(
                                                            UINT64_MAX) <= stage_.durable();) {
    if (!std::exchange(exposed, true)) sink_.Expose();
    rebuild_waits_.front().request.done(true);
    rebuild_waits_.pop_front();
  }
}

bool Barriers::wants_commit() const {
  return !rebuild_waits_.empty() && rebuild_waits_.front().sequence == stage_.next();
}

void Barriers::Publish() {
  if (!freshness_.ready_from || revision_ != ledger_.revision()) {
    freshness_.ready_from = std::make_shared<std::vector<uint64_t>>(ledger_.ready_from());
    freshness_.building = !ledger_.Finished(ledger_.last_order());
    revision_ = ledger_.revision();
    readied_by_ = stage_.needed();
  }
  exchange_.Publish(freshness_);
}

std::optional<std::chrono::milliseconds> Barriers::lag() const {
  std::optional<Clock::duration> lag = last_lag_;
  if (!rounds_.empty()) {
    lag = std::max(lag.value_or(Clock::duration()), Clock::now() - rounds_.front().as_of);
  }
  if (!lag) return std::nullopt;
  return std::chrono::floor<std::chrono::milliseconds>(*lag);
}

}  // namespace freshet
