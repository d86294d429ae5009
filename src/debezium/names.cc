#include "debezium/names.h"

#include <fmt/core.h>

#include <cctype>
#include <cstdint>

namespace freshet::debezium {

std::string TopicSpelling(std::string_view name) {
  std::string topic;
  for (const char c : name) {
    const auto byte = static_cast<uint8_t>(c);
    if (byte < 0x80) {
      topic += std::isalnum(byte) != 0 || c == '.' || c == '-' ? c : '_';
    } else if (byte >= 0xC0) {
      topic += byte >= 0xF0 ? "__" : "_";  // Debezium counts in UTF-16.
    }
  }
  return topic;
}

std::string TopicOf(const std::string& prefix, const TableSchema& table) {
  return TopicSpelling(fmt::format("{}.{}.{}", prefix, table.schema_name, table.bare_name));
}

}  // namespace freshet::debezium
