#include <array>
#include <cassert>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/text.h"
#include "debezium/decoder.h"
#include "views/json_syntax.h"

namespace freshet::debezium {
namespace {

// Each byte from 0x80 on stands for one of these, so that random input gets past the parser.
constexpr std::array<std::string_view, 27> kPhrases{
    R"({"id":1})",
    R"({"id":1,"v":)",
    R"({"op":"u","source":{"connector":"postgresql","ts_ms":1},"after":{"id":1,"v":)",
    R"({"op":"d","source":{},"before":{"id":1,"v":)",
    R"(},"before":{"id":1,"v":)",
    R"({"op":"t","source":{"pos":4},"ts_us":)",
    R"({"schema":{"fields":[{"field":"id","type":"int32"},{"field":"v",)",
    R"(}]},"payload":{"id":1,"v":)",
    R"("name":"io.debezium.data.Bits")",
    R"("name":"io.debezium.data.Json")",
    R"("name":"io.debezium.data.VariableScaleDecimal")",
    R"("name":"io.debezium.time.Date")",
    R"("name":"io.debezium.time.MicroTime")",
    R"("name":"io.debezium.time.Timestamp")",
    R"("name":"io.debezium.time.ZonedTimestamp")",
    R"("name":"org.apache.kafka.connect.data.Decimal")",
    R"("name":"io.debezium.data.geometry.Point")",
    R"("type":"array","items":{)",
    R"({"wkb":"AQ==","srid":)",
    R"("type":"double")",
    R"("type":"bytes")",
    R"(,"parameters":{"length":"9","scale":)",
    R"({"value":"/wAAAAAAAAAAAAAB","scale":)",
    R"("/w==")",
    R"(,"__op":"d")",
    "922337203685477580",
    "}}"};

void CheckRow(const Layout& layout, Row row) {
  if (row == nullptr) return;
  assert(!layout.key.empty() && HasValues(row, layout.key));
  for (size_t id = 0; id < layout.fields.size(); ++id) {
    // Integers go into JSON as they are.
    if (layout.fields[id].ToColumn().kind != ValueKind::kInteger || !row[id].has_value()) continue;
    assert(json::IsNumber(row[id].text()));
  }
}

// A line is a key, and the next its value. An empty one is null.
void DecodeLines(std::string_view text, bool postgres) {
  const std::vector<std::string_view> lines = Split(text, '\n');
  const auto bytes = [&](size_t i) { return lines[i].empty() ? Decoder::Bytes() : lines[i]; };
  Decoder decoder({.postgres = postgres});
  for (size_t i = 0; i + 1 < lines.size(); i += 2) {
    Arena arena;
    const Event event = decoder.Decode(bytes(i), bytes(i + 1), arena).event;
    assert((event.before != nullptr) ==
           (event.op == EventOp::kUpdate || event.op == EventOp::kDelete));
    CheckRow(decoder.layout(), event.before);
    CheckRow(decoder.layout(), event.after);
  }
}

}  // namespace
}  // namespace freshet::debezium

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using freshet::debezium::kPhrases;
  std::string text;
  for (const uint8_t byte : std::span(data, size)) {
    if (byte >= 0x80 && byte < 0x80 + kPhrases.size()) {
      text += kPhrases.at(byte - 0x80);
    } else {
      text += static_cast<char>(byte);
    }
  }
  try {
    freshet::debezium::DecodeLines(text, size % 2 == 0);
  } catch (const freshet::Error& error) {
    assert(error.kind() == freshet::ErrorKind::kCorrupt);
  }
  return 0;
}
