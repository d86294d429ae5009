#include "relay/lanes.h"

#include <algorithm>

#include "config/kafka_source.h"
#include "core/log.h"
#include "debezium/names.h"

namespace freshet::relay {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kIdleWait{20};
constexpr milliseconds kProbeInterval{1000};
constexpr milliseconds kShortestPause{5};
constexpr milliseconds kLongestPause{1000};
// With a sink that is down, each try may wait for a timeout, and the group must hear from us.
constexpr milliseconds kLongestOpening{500};
// What passes by itself is a stall all the same if it lasts this long.
constexpr milliseconds kPatience{15'000};

}  // namespace

bool PassesByItself(const Error& error) {
  return error.kind() == ErrorKind::kFenced || error.kind() == ErrorKind::kSinkLost ||
         error.kind() == ErrorKind::kBusy;
}

Lanes::Lanes(const Config& config, Surroundings& around)
    : around_(around),
      fetcher_(config.kafka_source->connection, true),
      gaps_(debezium::GapsTopicOf(config.kafka_source->prefix), 0) {}

template <typename Step>
void Lanes::Try(const Partition& partition, Slot& slot, Step step) {
  try {
    step();
  } catch (const Error& error) {
    Fail(partition, slot, error);
  }
}

void Lanes::SetTopics(std::map<std::string, Topic> topics, bool has_gaps) {
  std::erase_if(stewards_, [&](const auto& steward) {
    const Topic& was = steward.second->topic();
    const auto now = topics.find(was.name);
    if (now != topics.end() && now->second.partitions == was.partitions &&
        now->second.table == was.table) {
      return false;
    }
    for (const Partition& partition : PartitionsOf(was)) {
      fetcher_.Stop(partition);
      slots_.erase(partition);
    }
    return true;
  });
  for (auto& [name, topic] : topics) {
    if (!stewards_.contains(name))
      stewards_[name] = std::make_unique<Steward>(std::move(topic), around_);
  }
  if (std::exchange(has_gaps_, has_gaps) == has_gaps && !gaps_error_) return;
  fetcher_.Stop(gaps_);
  around_.gaps.MoveTo(0);
  if (has_gaps) {
    fetcher_.Start(gaps_, RD_KAFKA_OFFSET_BEGINNING);
  } else {
    gaps_error_.reset();
  }
}

void Lanes::DeliverGap(const rd_kafka_message_t& message) {
  try {
    if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      around_.gaps.MoveTo(message.offset);
      gaps_error_.reset();
      return;
    }
    fetcher_.client().Require(message.err, "read " + gaps_.first);
    around_.gaps.Apply(message.offset, kafka::ValueIn(message));
  } catch (const Error& error) {
    fetcher_.Stop(gaps_);
    gaps_error_ = error;
  }
}

void Lanes::HeedGaps() {
  if (heeded_reports_ == around_.gaps.reports()) return;
  for (const auto& [name, steward] : stewards_) steward->Settle();
  heeded_reports_ = around_.gaps.reports();
}

std::vector<Partition> Lanes::AllPartitions() const {
  std::vector<Partition> partitions;
  if (has_gaps_) partitions.push_back(gaps_);
  for (const auto& [name, steward] : stewards_) {
    std::ranges::move(PartitionsOf(steward->topic()), std::back_inserter(partitions));
  }
  return partitions;
}

bool Lanes::HasReadGaps(const Offsets& ends) const {
  const auto end = ends.find(gaps_);
  return !has_gaps_ || end == ends.end() || around_.gaps.next() >= end->second;
}

void Lanes::SetShare(const std::set<Partition>& share) {
  for (auto slot = slots_.begin(); slot != slots_.end();) {
    if (share.contains(slot->first)) {
      ++slot;
      continue;
    }
    if (Lane* const lane = slot->second.lane.get()) {
      Try(slot->first, slot->second, [&] { lane->sink().Drain(); });
    }
    Close(slot->first, slot->second);
    slot = slots_.erase(slot);
  }
  const Clock::time_point began = Clock::now();
  for (const Partition& partition : share) {
    const auto steward = stewards_.find(partition.first);
    if (steward == stewards_.end() || partition.second >= steward->second->topic().partitions)
      continue;
    Slot& slot = slots_[partition];
    if (slot.lane || began < slot.not_before || Clock::now() - began > kLongestOpening) continue;
    Try(partition, slot, [&] { Open(partition, slot); });
  }
}

void Lanes::Open(const Partition& partition, Slot& slot) {
  slot.lane =
      std::make_unique<Lane>(*stewards_.at(partition.first), partition.second, slot.careful_until);
  slot.probed_at = Clock::now();
  fetcher_.Start(partition, slot.lane->next());
}

void Lanes::Close(const Partition& partition, Slot& slot) {
  fetcher_.Stop(partition);
  slot.lane.reset();
}

// The one place that decides what a partition's failure means.
void Lanes::Fail(const Partition& partition, Slot& slot, const Error& error) {
  if (slot.lane) slot.failed_at = slot.lane->next();
  Close(partition, slot);
  // A value may be found lacking only when a batch is written. Once more, singly, tells where.
  if (error.kind() == ErrorKind::kCorrupt && slot.careful_until < slot.failed_at) {
    slot.careful_until = slot.failed_at;
    return;
  }
  if (!slot.error) slot.failing_since = Clock::now();
  if (!slot.error || slot.error->cause() != error.cause()) {
    if (!PassesByItself(error)) log::Failure("stalled, and trying again: {}", error.Describe());
  }
  slot.error = error;
  slot.pause = std::clamp(2 * slot.pause, kShortestPause, kLongestPause);
  slot.not_before = Clock::now() + slot.pause;
  if (error.kind() != ErrorKind::kLogLost) return;
  // The sink has stored a checkpoint that vouches for a write which failed.
  try {
    Steward& steward = *stewards_.at(partition.first);
    if (steward.IsWhole()) {
      steward.Refill();
    } else {
      around_.exchange.CountGap(steward.topic().table + ": a write failed: " + error.cause());
    }
  } catch (const Error& again) {
    log::Failure("run `freshet backfill`, since this failed too: {}", again.Describe());
  }
}

void Lanes::Deliver(const rd_kafka_message_t& message, Lane& lane) {
  if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
    lane.Apply(message.offset, rd_kafka_message_timestamp(&message, nullptr), kafka::KeyIn(message),
               kafka::ValueIn(message));
  } else if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    lane.ReachEnd(message.offset);
  } else {
    throw fetcher_.client().Failure(message.err,
                                    std::string("read ") + rd_kafka_topic_name(message.rkt));
  }
}

void Lanes::Pump() {
  size_t records = 0;
  size_t bytes = 0;
  const rd_kafka_topic_t* topic = nullptr;
  auto slot = slots_.end();
  while (records < Batch::kFullChanges && bytes < 8 * Batch::kFullBytes) {
    const kafka::MessagePtr message = fetcher_.Next(records == 0 ? kIdleWait : milliseconds());
    if (!message) break;
    if (message->rkt == nullptr) continue;
    if (message->rkt != topic || slot == slots_.end() || message->partition != slot->first.second) {
      topic = message->rkt;
      slot = slots_.find({rd_kafka_topic_name(topic), message->partition});
    }
    ++records;
    bytes += message->len;
    if (slot == slots_.end() && rd_kafka_topic_name(topic) == gaps_.first) DeliverGap(*message);
    if (slot == slots_.end() || !slot->second.lane) continue;
    Try(slot->first, slot->second, [&] { Deliver(*message, *slot->second.lane); });
  }
  for (auto& [partition, each] : slots_) {
    Lane* const lane = each.lane.get();
    if (lane == nullptr) continue;
    Try(partition, each, [&, &each = each] {
      // The next turn's decoding overlaps the sink's work on this commit.
      if (records == 0) lane->sink().Drain();
      lane->CommitIfDue();
      const bool fenced_only = each.error && PassesByItself(*each.error);
      if (lane->idle() &&
          (fenced_only || lane->next() > each.failed_at || !lane->behind_since_ms())) {
        each.error.reset();
        if (!fenced_only) each.pause = {};
      }
    });
  }
}

void Lanes::Probe() {
  const Clock::time_point now = Clock::now();
  for (auto& [partition, slot] : slots_) {
    Lane* const lane = slot.lane.get();
    if (lane == nullptr || !lane->idle() || now - slot.probed_at < kProbeInterval) continue;
    slot.probed_at = now;
    Try(partition, slot, [&] { lane->sink().Probe(); });
  }
}

bool Lanes::Holds(const Partition& partition, const TopicPlace& shared, int64_t end) {
  Slot& slot = slots_.at(partition);
  if (!slot.lane || !Steward::Covers(shared, slot.lane->position(), end)) return false;
  Try(partition, slot, [&] {
    slot.lane->Commit();
    slot.lane->sink().Drain();
    slot.lane->sink().Expose();
  });
  return slot.lane != nullptr;
}

Offsets Lanes::positions() const {
  Offsets positions;
  for (const auto& [partition, slot] : slots_) {
    if (slot.lane) positions[partition] = slot.lane->next();
  }
  return positions;
}

void Lanes::Describe(PipelineStatus& status) const {
  const Clock::time_point now = Clock::now();
  const int64_t now_ms = NowUs() / 1000;
  int64_t lag_ms = 0;
  if (!status.error) status.error = gaps_error_;
  for (const auto& [partition, slot] : slots_) {
    if (slot.error) {
      lag_ms = std::max(lag_ms, (now - slot.failing_since) / milliseconds(1));
      const bool stalled = !PassesByItself(*slot.error) || now - slot.failing_since > kPatience;
      if (stalled && !status.error) status.error = slot.error;
    }
    if (!slot.lane) continue;
    lag_ms = std::max(lag_ms, now_ms - slot.lane->behind_since_ms().value_or(now_ms));
    status.rejected = std::max(status.rejected, slot.lane->sink().rejected());
  }
  status.lag_ms = static_cast<uint64_t>(lag_ms);
}

}  // namespace freshet::relay
