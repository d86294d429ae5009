#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "config/config.h"
#include "debezium/encoder.h"

namespace freshet::redis {

// One entry of a stream, as Debezium Server writes it, or with `value` alone a channel's message.
struct EventRecord {
  std::string key;
  std::string_view field;  // The row's key, as JSON.
  std::string_view value;
};

class EventRecords {
 public:
  explicit EventRecords(const Config& config) : config_(config) {}

  // Two if an update moves its row from one stream to another. Valid until the next call.
  std::span<const EventRecord> Encode(const View& feed, const Event& event);

 private:
  const Config& config_;
  std::map<uint32_t, debezium::Encoder> encoders_;
  std::array<EventRecord, 2> records_;
  std::string field_;
  std::string value_;
};

}  // namespace freshet::redis
