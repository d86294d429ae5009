#include "sinks/kurrentdb/names.h"

#include <fmt/format.h>

#include <iterator>

namespace freshet::kurrentdb {
namespace {

// Writes as %XX the `reserved` characters, the percent sign, control characters, a leading $, which
// marks what is the server's or ours, and all that is not ASCII in `binary` text.
void AppendEscaped(std::string_view text, std::string_view reserved, bool binary,
                   std::string& out) {
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte < 0x20 || byte == 0x7F || byte == '%' || (byte == '$' && i == 0) ||
        (binary && byte >= 0x80) || reserved.find(text[i]) != reserved.npos) {
      fmt::format_to(std::back_inserter(out), "%{:02X}", byte);
    } else {
      out += text[i];
    }
  }
}

}  // namespace

std::string StreamPrefix(std::string_view table) {
  std::string prefix;
  AppendEscaped(table, "-:", false, prefix);  // With a colon it could name one of our own streams.
  return prefix + '-';
}

void AppendStreamKey(const TableSchema& table, Row row, std::string& out) {
  const std::string_view separator = table.key.size() > 1 ? ":" : "";
  for (const uint32_t id : table.key) {
    if (id != table.key.front()) out += separator;
    AppendEscaped(row[id].text(), separator, table.columns[id].kind == ValueKind::kBinary, out);
  }
}

std::string CheckpointStreamName(const Config& config) { return config.OwnPrefix() + "checkpoint"; }

std::string GapStreamName(const Config& config, std::string_view table) {
  std::string name = config.OwnPrefix() + "gaps:" + StreamPrefix(table);
  name.pop_back();
  return name;
}

}  // namespace freshet::kurrentdb
