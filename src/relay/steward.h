#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/time.h"
#include "relay/cluster.h"
#include "relay/gap_log.h"
#include "relay/place.h"
#include "relay/seat.h"

namespace freshet::relay {

// What the parts of one flow share. All of them run on its thread.
struct Surroundings {
  Flow::SinkOpener open_sink;
  uint64_t process = 0;
  Cluster& cluster;
  Exchange& exchange;
  GapLog gaps;
};

// Does what concerns all partitions of a topic, whichever processes have them. Keys are removed in
// bulk only by a sweep:
//
//   1. The topic's checkpoint is marked `sweeping`, with new passes for the entries concerned.
//   2. Each partition's checkpoint is taken, which stops its owner. That one waits for the mark to
//      go, and then starts the new passes.
//   3. Bulks that may still be on their way to a search server are outdone (late_writes.h), or else
//      waited out.
//   4. The keys are removed, and then the mark.
//
// Any process finishes a sweep that has been abandoned. Calls throw kBusy during another's sweep.
class Steward {
 public:
  Steward(Topic topic, Surroundings& around) : topic_(std::move(topic)), around_(around) {}

  const Topic& topic() const { return topic_; }
  Surroundings& around() const { return around_; }

  // Makes the topic's checkpoint name the config's entries, and sweeps those that it no longer has.
  // Deals with the gaps that have been reported too.
  void Settle();
  // Nothing during a sweep, or while there is something to settle.
  std::optional<TopicPlace> Read();
  // Whether a partition that is at `position` holds all before `end`.
  static bool Covers(const TopicPlace& shared, std::string_view position, int64_t end);

  std::unique_ptr<Seat> Open(std::optional<int32_t> partition) const;
  std::unique_ptr<const Plan> Bind(const debezium::Layout& layout) const;
  // By the newest record, or if all have expired by the key that `place` has. Null without either.
  std::unique_ptr<const Plan> BindAnyhow(const TopicPlace& place) const;

  // Records that the plan's keys are Freshet's, before any is written. Throws Trespasses().
  void Own(const Plan& plan);
  // An error for each entry that would take over keys that are not Freshet's.
  std::vector<Error> Trespasses(const Plan& plan, Seat& seat) const;

  // For the truncate at `offset`. Returns whether it took the partitions' checkpoints.
  bool Truncate(const debezium::Decoded& truncate, int32_t partition, int64_t offset);
  // Whether the topic still has all that its keys were made of.
  bool IsWhole();
  // Removes the table's keys, and has them made again from the start of the topic.
  void Refill();
  // The patterns of the Redis keys that the topic has given. With `remove` those keys go, and the
  // steward is of no further use.
  std::vector<std::string> Installed(bool remove);

 private:
  bool is_search() const { return topic_.config.sink == SinkKind::kSearch; }
  const Checkpoint& Watch();
  std::unique_ptr<Seat> OpenIdle() const;
  void RequireSettleable(const TopicPlace& place, bool starts_over);
  void Sweep(Seat& seat, TopicPlace place, const std::function<bool(const Progress&)>& doomed);
  void StopPartitions(const TopicPlace& place, bool keys_changed);
  void NoteGap(const std::string& reason, Seat& seat, const TopicPlace& place) const;
  void RemoveKeys(Seat& seat, const TopicPlace& place, const PatternIndex& patterns) const;

  Topic topic_;
  Surroundings& around_;
  std::unique_ptr<Seat> watcher_;
  std::set<std::string> owned_;  // Patterns, in case the checkpoint is lost and the keys are not.
  bool settled_ = false;
  Stamp sweeper_;
  Clock::time_point sweeper_seen_at_;
  std::optional<Clock::time_point> late_writes_end_;  // While a sweep waits them out.
};

}  // namespace freshet::relay
