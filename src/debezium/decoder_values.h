#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/arena.h"
#include "core/row.h"
#include "core/schema.h"
#include "debezium/decoder_json.h"

// From the values in Debezium's records back to canonical text (docs/kafka-source.md).
namespace freshet::debezium::decoding {

enum class Encoding : uint8_t {
  kUnknown,  // No schema, and nothing but nulls so far.
  kText,
  kInteger,
  kNumber,
  kBool,
  kNested,  // Kept as JSON.
  // Only a schema can say these.
  kBit,  // A boolean that stands for MySQL's BIT(1).
  kBits,
  kBytes,
  kJsonText,
  kFloat,
  kDouble,
  kDecimal,
  kVariableDecimal,
  kDate,
  kTime,
  kTimestamp,
  kZonedTime,
  kZonedTimestamp,
  kGeometry,  // MySQL's.
  kArray,     // PostgreSQL's.
};

// One column, as records give it.
struct Field {  // NOLINT(misc-no-recursion)
  std::string name;
  Encoding encoding = Encoding::kUnknown;
  int scale = 0;              // A decimal's, or a time's: 3 for milliseconds.
  std::optional<int> length;  // In bits, or the digits of a second that the column has.
  bool postgres = false;
  std::vector<Field> item;  // An array has one, which is no array.

  // `schema` is one of a struct schema's `fields`.
  static Field FromSchema(std::string_view schema, bool postgres, JsonReader& reader, Arena& arena);

  // For a field with no schema: goes by the value's own type from now on. Whether that is a change.
  bool Infer(const Member& value);

  Column ToColumn() const;

  // Unchanged for Debezium's placeholder. Throws Malformed() if the value does not fit.
  Cell Decode(const Member& value, JsonReader& reader, Arena& arena) const;

  bool operator==(const Field&) const = default;
};

}  // namespace freshet::debezium::decoding
