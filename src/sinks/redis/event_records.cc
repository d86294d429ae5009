#include "sinks/redis/event_records.h"

namespace freshet::redis {

std::span<const EventRecord> EventRecords::Encode(const View& feed, const Event& event) {
  auto found = encoders_.find(feed.id);
  if (found == encoders_.end()) {
    found =
        encoders_.try_emplace(feed.id, config_, feed, RecordFormat{.prefix = config_.name}).first;
  }
  const Row latest = event.after != nullptr ? event.after : event.before;
  field_.clear();
  value_.clear();
  if (latest == nullptr) {
    field_ = "null";
  } else {
    found->second.AppendKey(latest, field_);
  }
  found->second.AppendValue(event, value_);

  size_t count = 0;
  for (const Row row : {event.before, event.after}) {
    if (!feed.key_columns.empty() && (row == nullptr || !HasValues(row, feed.key_columns)))
      continue;
    EventRecord& record = records_.at(count);
    record.key.clear();
    feed.AppendKey(row, record.key);
    record.field = field_;
    record.value = value_;
    if (count == 0 || record.key != records_[0].key) ++count;
  }
  return std::span(records_).first(count);
}

}  // namespace freshet::redis
