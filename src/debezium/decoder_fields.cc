#include <algorithm>
#include <array>
#include <utility>

#include "core/text.h"
#include "debezium/decoder_values.h"
#include "debezium/names.h"

namespace freshet::debezium::decoding {
namespace {

struct KnownType {
  std::string_view name;
  Encoding encoding;
  int scale = 0;
};

// A logical type's name, or else the plain type's.
constexpr std::array<KnownType, 27> kKnownTypes{{
    {"io.debezium.data.Bits", Encoding::kBits},
    {"io.debezium.data.Json", Encoding::kJsonText},
    {"io.debezium.data.VariableScaleDecimal", Encoding::kVariableDecimal},
    {"io.debezium.time.Date", Encoding::kDate},
    {"io.debezium.time.Time", Encoding::kTime, 3},
    {"io.debezium.time.MicroTime", Encoding::kTime, 6},
    {"io.debezium.time.NanoTime", Encoding::kTime, 9},
    {"io.debezium.time.Timestamp", Encoding::kTimestamp, 3},
    {"io.debezium.time.MicroTimestamp", Encoding::kTimestamp, 6},
    {"io.debezium.time.NanoTimestamp", Encoding::kTimestamp, 9},
    {"io.debezium.time.ZonedTime", Encoding::kZonedTime},
    {"io.debezium.time.ZonedTimestamp", Encoding::kZonedTimestamp},
    {"org.apache.kafka.connect.data.Date", Encoding::kDate},
    {"org.apache.kafka.connect.data.Decimal", Encoding::kDecimal},
    {"org.apache.kafka.connect.data.Time", Encoding::kTime, 3},
    {"org.apache.kafka.connect.data.Timestamp", Encoding::kTimestamp, 3},
    {"int8", Encoding::kInteger},
    {"int16", Encoding::kInteger},
    {"int32", Encoding::kInteger},
    {"int64", Encoding::kInteger},
    {"float", Encoding::kFloat},
    {"double", Encoding::kDouble},
    {"float32", Encoding::kFloat},
    {"float64", Encoding::kDouble},
    {"boolean", Encoding::kBool},
    {"string", Encoding::kText},
    {"bytes", Encoding::kBytes},
}};

bool IsNotFinite(std::string_view text) {
  return text == "NaN" || text == "Infinity" || text == "-Infinity";
}

// A time's precision is there only under Debezium's column.propagate.source.type.
std::optional<int> LengthOf(Encoding encoding, const Members& parameters) {
  const auto number = [&](std::string_view name) {
    return ParseNumber<int>(Find(parameters, name).text).value_or(-1);
  };
  if (encoding == Encoding::kBits) {
    const int bits = number("length");
    return bits > 0 && bits <= (1 << 20) ? std::optional(bits) : std::nullopt;
  }
  const int digits = number("__debezium.source.column.length");
  return digits >= 0 && digits <= 6 ? std::optional(digits) : std::nullopt;
}

Field ScalarField(const Members& members, bool postgres, JsonReader& reader, Arena& arena) {
  Field field{.name = std::string(Find(members, "field").text),
              .encoding = Encoding::kNested,
              .postgres = postgres};
  for (const char* const by : {"type", "name"}) {
    const auto* const known =
        std::ranges::find(kKnownTypes, Find(members, by).text, &KnownType::name);
    if (known == kKnownTypes.end()) continue;
    field.encoding = known->encoding;
    field.scale = known->scale;
  }
  if (field.encoding == Encoding::kBool && !postgres) field.encoding = Encoding::kBit;
  if (!postgres && Find(members, "name").text.starts_with("io.debezium.data.geometry.")) {
    field.encoding = Encoding::kGeometry;
  }
  if (const Member& given = Find(members, "parameters"); given.type == JsonType::kObject) {
    Members parameters;
    reader.ReadObject(given.text, arena, parameters);
    field.length = LengthOf(field.encoding, parameters);
    if (field.encoding == Encoding::kDecimal) {
      field.scale = ParseNumber<int>(Find(parameters, "scale").text).value_or(0);
    }
  }
  return field;
}

}  // namespace

Field Field::FromSchema(std::string_view schema, bool postgres, JsonReader& reader, Arena& arena) {
  Members members;
  reader.ReadObject(schema, arena, members);
  Field field = ScalarField(members, postgres, reader, arena);
  if (const Member items = Find(members, "items"); postgres && items.type == JsonType::kObject) {
    reader.ReadObject(items.text, arena, members);
    field.encoding = Encoding::kArray;
    field.item = {ScalarField(members, postgres, reader, arena)};
    field.item[0].name = field.name;
  }
  return field;
}

bool Field::Infer(const Member& value) {
  Encoding seen = Encoding::kNested;
  switch (value.type) {
    case JsonType::kNull:
      return false;
    case JsonType::kBool:
      seen = Encoding::kBool;
      break;
    case JsonType::kNumber:
      if (encoding == Encoding::kNumber) return false;
      seen = IsInteger(value) ? Encoding::kInteger : Encoding::kNumber;
      break;
    case JsonType::kString:
      if (encoding == Encoding::kText || value.text == kUnavailable) return false;
      seen = IsNotFinite(value.text) &&
                     (encoding == Encoding::kNumber || encoding == Encoding::kInteger)
                 ? Encoding::kNumber
                 : Encoding::kText;
      break;
    case JsonType::kObject:
    case JsonType::kArray:
      break;
  }
  return std::exchange(encoding, seen) != seen;
}

Column Field::ToColumn() const {
  const auto column = [this](ValueKind kind, const char* sql_type) {
    return Column{.name = name, .kind = kind, .sql_type = sql_type};
  };
  switch (encoding) {
    case Encoding::kUnknown:
      return column(ValueKind::kText, "");
    case Encoding::kText:
    case Encoding::kArray:
      return column(ValueKind::kText, "text");
    case Encoding::kInteger:
    case Encoding::kBit:
      return column(ValueKind::kInteger, "bigint");
    case Encoding::kBits:
      return postgres ? column(ValueKind::kText, "bit varying")
                      : column(ValueKind::kInteger, "bit");
    case Encoding::kNumber:
    case Encoding::kFloat:
    case Encoding::kDouble:
      return column(ValueKind::kNumber, "double");
    case Encoding::kDecimal:
    case Encoding::kVariableDecimal:
      return column(ValueKind::kNumber, "decimal");
    case Encoding::kBool:
      return column(ValueKind::kBool, "boolean");
    case Encoding::kNested:
    case Encoding::kJsonText:
      return column(ValueKind::kJson, "json");
    case Encoding::kBytes:
    case Encoding::kGeometry:
      return column(ValueKind::kBinary, "blob");
    case Encoding::kDate:
      return column(ValueKind::kText, "date");
    case Encoding::kTime:
    case Encoding::kZonedTime:
      return column(ValueKind::kText, "time");
    case Encoding::kTimestamp:
    case Encoding::kZonedTimestamp:
      break;
  }
  return column(ValueKind::kText, "timestamp");
}

}  // namespace freshet::debezium::decoding
