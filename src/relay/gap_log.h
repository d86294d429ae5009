#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "debezium/decoder.h"

namespace freshet::relay {

// What the writer of a topic has said that it lacks (docs/kafka.md). Each moment is a report's.
struct Gaps {
  debezium::Moment last;
  std::string reason;  // Of the last.
  // The last report which says that the table is only what follows `starts`, by partition.
  debezium::Moment cut;
  std::map<int32_t, int64_t> starts;
};

// What has been read of the topic on which Freshet's Kafka sink reports gaps.
class GapLog {
 public:
  // Throws kCorrupt.
  void Apply(int64_t offset, debezium::Decoder::Bytes value);
  void MoveTo(int64_t offset) { next_ = offset; }

  int64_t next() const { return next_; }
  uint64_t reports() const { return reports_; }
  Gaps Of(const std::string& topic) const;

 private:
  std::map<std::string, Gaps> topics_;  // With no name, those of every topic.
  int64_t next_ = 0;
  uint64_t reports_ = 0;
};

}  // namespace freshet::relay
