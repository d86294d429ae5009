#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "relay/lane.h"

namespace freshet::relay {

// Whether it only says that another process, or a flush, came between: starting again cures it.
bool PassesByItself(const Error& error);

// The partitions that one process has been given. One that fails is started again from its
// checkpoint, and holds up no other; so its failure is not thrown.
class Lanes {
 public:
  Lanes(const Config& config, Surroundings& around);

  // The tables' topics as they are now, and whether there is one that reports gaps.
  void SetTopics(std::map<std::string, Topic> topics, bool has_gaps);
  // Of all of those, whoever reads them.
  std::vector<Partition> AllPartitions() const;
  const std::map<std::string, std::unique_ptr<Steward>>& stewards() const { return stewards_; }

  // Lets go of the partitions that are not in `share`, and starts those that are due.
  void SetShare(const std::set<Partition>& share);

  // Applies and commits what has been fetched. If nothing has, it waits a moment.
  void Pump();
  // Finds the partitions whose checkpoints have been flushed or taken.
  void Probe();

  // Every process reads all reports of gaps, and whichever is first deals with each.
  void HeedGaps();
  bool HasReadGaps(const Offsets& ends) const;

  bool Has(const Partition& partition) const { return slots_.contains(partition); }
  // Whether the sink holds all of one of its partitions before `end`, and shows it to readers.
  bool Holds(const Partition& partition, const TopicPlace& shared, int64_t end);

  size_t size() const { return slots_.size(); }
  Offsets positions() const;
  // Sets `error`, `lag_ms` and `rejected`.
  void Describe(PipelineStatus& status) const;

 private:
  struct Slot {
    std::unique_ptr<Lane> lane;
    std::optional<Error> error;  // Until it gets further.
    int64_t failed_at = -1;      // The offset of the next record when it did.
    int64_t careful_until = -1;
    Clock::time_point not_before;
    Clock::time_point failing_since;
    std::chrono::milliseconds pause{0};
    Clock::time_point probed_at;
  };

  template <typename Step>
  void Try(const Partition& partition, Slot& slot, Step step);
  void Open(const Partition& partition, Slot& slot);
  void Close(const Partition& partition, Slot& slot);
  void Fail(const Partition& partition, Slot& slot, const Error& error);
  void Deliver(const rd_kafka_message_t& message, Lane& lane);
  void DeliverGap(const rd_kafka_message_t& message);

  Surroundings& around_;
  Fetcher fetcher_;
  std::map<std::string, std::unique_ptr<Steward>> stewards_;
  std::map<Partition, Slot> slots_;
  const Partition gaps_;
  bool has_gaps_ = false;
  std::optional<Error> gaps_error_;
  uint64_t heeded_reports_ = 0;
};

}  // namespace freshet::relay
