#pragma once

#include <string>
#include <string_view>

#include "core/schema.h"

// What the writers and the readers of records must spell alike.
namespace freshet::debezium {

// Stands for a value that the log leaves out.
inline constexpr std::string_view kUnavailable = "__debezium_unavailable_value";
// The `op` of each EventOp.
inline constexpr std::string_view kOpLetters = "rcudt";

// `name` with `_` for each letter that Kafka does not allow in a topic's.
std::string TopicSpelling(std::string_view name);
// <prefix>.<database or schema>.<table>
std::string TopicOf(const std::string& prefix, const TableSchema& table);
// Where Freshet reports the gaps in the topics with that prefix.
inline std::string GapsTopicOf(const std::string& prefix) { return "freshet-gaps." + prefix; }

}  // namespace freshet::debezium
