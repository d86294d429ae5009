#include "debezium/decoder_values.h"

#include <fmt/format.h>

#include "core/text.h"
#include "debezium/decoder_text.h"
#include "debezium/names.h"
#include "views/base64.h"
#include "views/json_syntax.h"

namespace freshet::debezium::decoding {
namespace {

// In an array of integers, the placeholder is spelt by the codes of its letters.
bool IsUnavailableArray(std::string_view json) {
  static const std::vector<int> codes(kUnavailable.begin(), kUnavailable.end());
  static const std::string of_integers = fmt::format("[{}]", fmt::join(codes, ","));
  static const std::string of_strings = fmt::format(R"(["{}"])", kUnavailable);
  return json == of_strings || json == of_integers;
}

// An element as it stands in the text of a PostgreSQL array.
void AppendElement(std::string_view text, std::string& out) {
  if (!text.empty() && text.find_first_of("{},\"\\ \t\n\r\v\f") == text.npos &&
      Lower(text) != "null") {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

// NOLINTNEXTLINE(misc-no-recursion): an item is no array
Cell DecodeArray(const Field& item, std::string_view json, JsonReader& reader, Arena& arena) {
  Members elements;
  reader.ReadArray(json, arena, elements);
  std::string text = "{";
  for (const Member& element : elements) {
    const Cell cell = item.Decode(element, reader, arena);
    if (cell.is_unchanged()) return cell;
    if (text.size() > 1) text += ',';
    if (cell.is_null()) {
      text += "NULL";
    } else if (item.encoding == Encoding::kBytes) {
      AppendElement("\\x" + Hex(cell.text()), text);
    } else {
      AppendElement(cell.text(), text);
    }
  }
  return Cell(arena.Copy(text + "}"));
}

}  // namespace

void ValueText::Refuse() const {
  throw Malformed(fmt::format("the value of `{}` does not fit its type", Printable(field_.name)));
}

std::string_view ValueText::Expect(JsonType type) const {
  if (value_.type != type) Refuse();
  return value_.text;
}

std::string_view ValueText::FromBase64(std::string_view text) const {
  const std::optional<std::string_view> bytes = DecodeBase64(text, arena_);
  if (!bytes) Refuse();
  return *bytes;
}

std::string_view ValueText::Geometry(JsonReader& reader) {
  Members parts;
  reader.ReadObject(Expect(JsonType::kObject), arena_, parts);
  const uint32_t srid = ParseNumber<uint32_t>(Find(parts, "srid").text).value_or(0);
  for (int shift = 0; shift < 32; shift += 8) text_.push_back(static_cast<char>(srid >> shift));
  return Done(FromBase64(Find(parts, "wkb").text));
}

std::string_view ValueText::SpacedJson() {
  bool quoted = false;
  bool escaped = false;
  for (const char c : Expect(JsonType::kString)) {
    if (quoted || c != ' ') text_.push_back(c);
    if (!quoted && (c == ',' || c == ':')) text_.push_back(' ');
    quoted ^= c == '"' && !escaped;
    escaped = c == '\\' && !escaped;
  }
  return Done();
}

// NOLINTNEXTLINE(misc-no-recursion): an item is no array
Cell Field::Decode(const Member& value, JsonReader& reader, Arena& arena) const {
  if (value.type == JsonType::kNull) return Cell::Null();
  if (value.type == JsonType::kString && value.text == kUnavailable) return Cell::Unchanged();
  ValueText text(*this, value, arena);
  switch (encoding) {
    case Encoding::kUnknown:
    case Encoding::kText:
    case Encoding::kNumber:
      return Cell(value.text);
    case Encoding::kNested:
      if (IsUnavailableArray(value.text)) return Cell::Unchanged();
      if (value.type != JsonType::kString && !json::IsDocument(value.text)) text.Refuse();
      return Cell(value.text);
    case Encoding::kInteger:
      if (!IsInteger(value)) text.Refuse();
      return Cell(value.text == "-0" ? "0" : value.text);
    case Encoding::kBool:
      return Cell(text.Expect(JsonType::kBool) == "true" ? "t" : "f");
    case Encoding::kBit:
      return Cell(text.Expect(JsonType::kBool) == "true" ? "1" : "0");
    case Encoding::kBits:
      return Cell(text.Bits());
    case Encoding::kBytes: {
      const std::string_view bytes = text.Bytes();
      return bytes == kUnavailable ? Cell::Unchanged() : Cell(bytes);
    }
    case Encoding::kGeometry:
      return Cell(text.Geometry(reader));
    case Encoding::kArray:
      if (IsUnavailableArray(value.text)) return Cell::Unchanged();
      return DecodeArray(item[0], text.Expect(JsonType::kArray), reader, arena);
    case Encoding::kJsonText:
      return Cell(postgres ? text.Expect(JsonType::kString) : text.SpacedJson());
    case Encoding::kFloat:
      return Cell(text.Float());
    case Encoding::kDouble:
      return Cell(text.Double());
    case Encoding::kDecimal:
      return Cell(text.Decimal());
    case Encoding::kVariableDecimal:
      return Cell(text.VariableDecimal(reader));
    case Encoding::kDate:
      return Cell(text.Date());
    case Encoding::kTime:
      return Cell(text.Time());
    case Encoding::kTimestamp:
      return Cell(text.Timestamp());
    case Encoding::kZonedTime:
    case Encoding::kZonedTimestamp:
      break;
  }
  return Cell(text.Zoned());
}

}  // namespace freshet::debezium::decoding
