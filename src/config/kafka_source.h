#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>

#include "config/kafka.h"

namespace freshet {

// `source: kafka://`. docs/kafka-source.md describes each option.
struct KafkaSourceConfig {
  KafkaConnection connection;
  std::string prefix;
  std::string group;  // What each sink's group starts with. Empty for freshet-<name>.
  std::chrono::milliseconds session_timeout{10'000};
  std::optional<bool> postgres;  // Which database flat records come from, if that is given.
  bool keep_added_fields = false;
  bool early_invalidation = false;  // Whether `invalidate` may run from topics that are not gated.
  std::set<std::string> skip;       // Each is <topic>:<partition>:<offset>.
};

}  // namespace freshet
