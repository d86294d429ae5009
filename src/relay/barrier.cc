#include "relay/barrier.h"

#include <algorithm>

namespace freshet::relay {

Barrier::~Barrier() {
  for (const SyncRequest& asker : askers_) asker.done(passed_);
}

void Barrier::Lower(const Offsets& ends) {
  for (auto& [partition, end] : ends_) {
    if (const auto now = ends.find(partition); now != ends.end()) end = std::min(end, now->second);
  }
}

bool Barrier::Passed(Lanes& lanes) {
  constexpr std::chrono::milliseconds kLongestRest{250};
  if (Clock::now() < not_before_ || !lanes.HasReadGaps(ends_)) return false;
  passed_ = std::ranges::all_of(lanes.stewards(), [&](const auto& steward) {
    return done_.contains(steward.first) || Passed(lanes, *steward.second);
  });
  const Clock::time_point now = Clock::now();
  not_before_ = now + std::min<Clock::duration>((now - opened_at_) / 50, kLongestRest);
  return passed_;
}

bool Barrier::Passed(Lanes& lanes, Steward& steward) {
  const std::optional<TopicPlace> shared = steward.Read();
  if (!shared) return false;
  for (const Partition& partition : PartitionsOf(steward.topic())) {
    const auto end = ends_.find(partition);
    if (end == ends_.end()) continue;
    if (lanes.Has(partition)) {
      if (!lanes.Holds(partition, *shared, end->second)) return false;
      continue;
    }
    const std::unique_ptr<Seat> seat = steward.Open(partition.second);
    if (!Steward::Covers(*shared, seat->stored().position, end->second)) return false;
    seat->sink().Expose();
  }
  // A truncate in a later partition may have sent an earlier one back.
  if (steward.Read() != shared) return false;
  done_.insert(steward.topic().name);
  return true;
}

}  // namespace freshet::relay
