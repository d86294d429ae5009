#include "sources/mysql/table_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sources/mysql/number_text.h"
#include "sources/mysql/time_text.h"
#include "sources/mysql/type_code.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

constexpr size_t kMaxLoggedColumns = 4096;

// The optional metadata of a table map, by the number that tags each list.
enum class Extra : uint8_t {
  kSignedness = 1,
  kDefaultCharset = 2,
  kColumnCharsets = 3,
  kNames = 4,
  kSetMembers = 5,
  kEnumMembers = 6,
  kMemberDefaultCharset = 10,
  kMemberCharsets = 11,
};

class Extras {
 public:
  explicit Extras(ByteReader reader) {
    while (!reader.empty()) {
      const uint8_t tag = reader.Byte();
      const std::string_view list = ReadPackedBytes(reader);
      if (tag < lists_.size()) lists_[tag] = list;
    }
  }

  ByteReader operator[](Extra extra) const {
    return ByteReader(lists_[static_cast<size_t>(extra)]);
  }

 private:
  std::array<std::string_view, 16> lists_;
};

Field FixedField(Type type, size_t size) {
  return {.type = type, .size = static_cast<uint32_t>(size)};
}

Field BlobField(Type type, uint8_t length_bytes) {
  if (length_bytes < 1 || length_bytes > 4) ThrowCorrupt("a BLOB column of impossible size");
  return {.type = type, .length_bytes = length_bytes};
}

Field VarcharField(uint64_t max_bytes) { return BlobField(Type::kText, max_bytes > 255 ? 2 : 1); }

Field TimeField(Type type, uint8_t scale, bool legacy) {
  Field field = FixedField(type, TimeBytes(type, scale, legacy));
  field.scale = scale;
  field.legacy = legacy;
  return field;
}

Field DecimalField(ByteReader& metadata) {
  Field field{.type = Type::kDecimal, .precision = metadata.Byte(), .scale = metadata.Byte()};
  field.size = static_cast<uint32_t>(DecimalBytes(field.precision, field.scale));
  return field;
}

Field BitsField(Type type, size_t size) {
  if (size < 1 || size > 8) ThrowCorrupt("a BIT, ENUM or SET column of impossible size");
  return FixedField(type, size);
}

// CHAR, BINARY, ENUM and SET share a type code.
Field StringField(ByteReader& metadata) {
  const uint8_t real_type = metadata.Byte();
  const uint8_t size = metadata.Byte();
  if (static_cast<TypeCode>(real_type) == TypeCode::kEnum) return BitsField(Type::kEnum, size);
  if (static_cast<TypeCode>(real_type) == TypeCode::kSet) return BitsField(Type::kSet, size);
  // Two more bits of the size are kept, inverted, in the type.
  const uint32_t max_bytes = size | (((real_type & 0x30U) ^ 0x30U) << 4);
  Field field = VarcharField(max_bytes);
  field.padded = true;
  field.size = max_bytes;
  return field;
}

Field Compressed(Field field) {
  field.compressed = true;
  return field;
}

// Whatever has an entry in the list of character sets is kText until that list is read.
Field ParseField(TypeCode code, ByteReader& metadata, uint8_t legacy_scale, Flavor flavor) {
  switch (code) {
    case TypeCode::kTiny:
      return FixedField(Type::kInteger, 1);
    case TypeCode::kShort:
      return FixedField(Type::kInteger, 2);
    case TypeCode::kInt24:
      return FixedField(Type::kInteger, 3);
    case TypeCode::kLong:
      return FixedField(Type::kInteger, 4);
    case TypeCode::kLongLong:
      return FixedField(Type::kInteger, 8);
    case TypeCode::kFloat:
      metadata.Byte();
      return FixedField(Type::kFloat, 4);
    case TypeCode::kDouble:
      metadata.Byte();
      return FixedField(Type::kDouble, 8);
    case TypeCode::kDecimal:
      return DecimalField(metadata);
    case TypeCode::kBit: {
      const size_t partial_byte = metadata.Byte() > 0 ? 1 : 0;
      return BitsField(Type::kBit, partial_byte + metadata.Byte());
    }
    case TypeCode::kYear:
      return {.type = Type::kYear, .precision = 4, .size = 1};
    case TypeCode::kDate:
      return TimeField(Type::kDate, 0, false);
    case TypeCode::kTime:
      return TimeField(Type::kTime, legacy_scale, true);
    case TypeCode::kDateTime:
      return TimeField(Type::kDateTime, legacy_scale, true);
    case TypeCode::kTimestamp:
      return TimeField(Type::kTimestamp, legacy_scale, true);
    case TypeCode::kTime2:
      return TimeField(Type::kTime, metadata.Byte(), false);
    case TypeCode::kDateTime2:
      return TimeField(Type::kDateTime, metadata.Byte(), false);
    case TypeCode::kTimestamp2:
      return TimeField(Type::kTimestamp, metadata.Byte(), false);
    case TypeCode::kString:
      return StringField(metadata);
    case TypeCode::kVarchar:
    case TypeCode::kVarString:
      return VarcharField(metadata.LittleEndian(2));
    case TypeCode::kCompressedVarchar:
      return Compressed(VarcharField(metadata.LittleEndian(2)));
    case TypeCode::kBlob:
    case TypeCode::kVector:
      return BlobField(Type::kText, metadata.Byte());
    case TypeCode::kCompressedBlob:
      return Compressed(BlobField(Type::kText, metadata.Byte()));
    case TypeCode::kGeometry:
      return BlobField(flavor == Flavor::kMariadb ? Type::kText : Type::kBinary, metadata.Byte());
    case TypeCode::kJson:
      return BlobField(Type::kJson, metadata.Byte());
    default:
      ThrowCorrupt(fmt::format("a column of unknown type {}", static_cast<int>(code)));
  }
}

std::vector<Field*> FieldsOf(std::vector<Field>& fields, std::initializer_list<Type> types) {
  std::vector<Field*> chosen;
  for (Field& field : fields) {
    if (std::ranges::find(types, field.type) != types.end()) chosen.push_back(&field);
  }
  return chosen;
}

void ReadSignedness(const std::vector<Field*>& fields, ByteReader list) {
  const std::string_view bits = list.Bytes((fields.size() + 7) / 8);
  // This bitmap alone starts at the highest bit.
  for (size_t i = 0; i < fields.size(); ++i) fields[i]->is_unsigned = BitAt(bits, i ^ 7);
}

// The server sends whichever is shorter: a default with its exceptions, or a full list.
void ReadCharsets(const std::vector<Field*>& fields, ByteReader with_default, ByteReader full,
                  ServerFacts& facts) {
  const auto read = [&](ByteReader& list) {
    return &facts.CharsetOf(static_cast<uint32_t>(ReadPacked(list)));
  };
  Charset* const usual = with_default.empty() ? nullptr : read(with_default);
  for (Field* field : fields) field->charset = usual != nullptr ? usual : read(full);
  while (!with_default.empty()) {
    const uint64_t index = ReadPacked(with_default);
    if (index >= fields.size()) ThrowCorrupt("a character set for a column that has none");
    fields[index]->charset = read(with_default);
  }
  for (Field* field : fields) {
    if (field->type == Type::kText && field->charset->is_binary()) field->type = Type::kBinary;
  }
}

void ReadMembers(const std::vector<Field*>& fields, ByteReader list) {
  std::string scratch;
  for (Field* field : fields) {
    for (uint64_t count = ReadPacked(list); count > 0; --count) {
      field->members.emplace_back(field->charset->ToUtf8(ReadPackedBytes(list), scratch));
    }
  }
}

void ReadExtras(const Extras& extras, ServerFacts& facts, std::vector<Field>& fields) {
  ReadSignedness(
      FieldsOf(fields, {Type::kInteger, Type::kDecimal, Type::kFloat, Type::kDouble, Type::kYear}),
      extras[Extra::kSignedness]);
  ReadCharsets(FieldsOf(fields, {Type::kText}), extras[Extra::kDefaultCharset],
               extras[Extra::kColumnCharsets], facts);
  ReadCharsets(FieldsOf(fields, {Type::kEnum, Type::kSet}), extras[Extra::kMemberDefaultCharset],
               extras[Extra::kMemberCharsets], facts);
  ReadMembers(FieldsOf(fields, {Type::kEnum}), extras[Extra::kEnumMembers]);
  ReadMembers(FieldsOf(fields, {Type::kSet}), extras[Extra::kSetMembers]);
}

// Adds what only the catalog knows. Returns whether the two describe the same type.
bool Reconcile(const Column& column, Field& field) {
  const ColumnDetail& detail = DetailOf(column);
  if (field.type == Type::kBinary && field.padded) {
    const bool wide = detail.type == Type::kUuid || detail.type == Type::kInet6;
    if (wide ? field.size == 16 : detail.type == Type::kInet4 && field.size == 4) {
      field.type = detail.type;
    }
  }
  if (field.type == Type::kYear && column.sql_type == "year(2)") field.precision = 2;
  return field.type == detail.type && field.scale == detail.scale &&
         (field.type != Type::kInteger || field.is_unsigned == detail.is_unsigned);
}

// Whether the text of a field of another type is still text that the column could have.
bool Converts(const Field& field, const Column& column) {
  const Type type = DetailOf(column).type;
  if (type == Type::kInteger) return field.type == Type::kInteger;
  return type == Type::kText && column.kind == ValueKind::kText && field.type != Type::kBinary;
}

void Bind(const TableSchema& schema, Layout& layout) {
  const TableDetail& detail = DetailOf(schema);
  std::vector<Field>& fields = layout.fields;
  layout.fits = true;
  bool keyed = true;
  for (uint32_t id = 0; id < schema.columns.size(); ++id) {
    const Column& column = schema.columns[id];
    const auto field = std::ranges::find(fields, column.name, &Field::name);
    const bool same = field != fields.end() && Reconcile(column, *field);
    layout.fits &= same;
    if (same || (field != fields.end() && Converts(*field, column))) {
      field->column = id;
    } else if (std::ranges::count(schema.key, id) > 0) {
      keyed = false;
    }
  }
  if (!detail.period_end.empty()) {
    const auto field = std::ranges::find(fields, detail.period_end, &Field::name);
    if (field != fields.end() && field->type == Type::kTimestamp) {
      layout.period_end = field - fields.begin();
    } else {
      layout.fits = keyed = false;
    }
  }
  layout.readable = layout.fits || (schema.has_events && keyed);
  layout.as_cataloged =
      layout.fits && std::ranges::equal(fields, detail.column_names, {}, &Field::name);
}

}  // namespace

Layout ParseLayout(std::string_view columns, const TableSchema& schema, Flavor flavor,
                   ServerFacts& facts) {
  ByteReader reader(columns);
  const std::string_view codes = ReadPackedBytes(reader);
  if (codes.size() > kMaxLoggedColumns) ThrowCorrupt("a table of more than 4096 columns");
  ByteReader metadata(ReadPackedBytes(reader));
  reader.Bytes((codes.size() + 7) / 8);  // Which columns are nullable.
  const Extras extras(reader);

  Layout layout{.schema = &schema, .flavor = flavor};
  ByteReader names = extras[Extra::kNames];
  layout.named = !names.empty();
  if (!layout.named) return layout;

  const auto& legacy_scales = DetailOf(schema).legacy_time_scales;
  for (const char code : codes) {
    const std::string name(ReadPackedBytes(names));
    const auto scale = legacy_scales.find(name);
    const bool is_legacy = scale != legacy_scales.end();
    Field field =
        ParseField(static_cast<TypeCode>(code), metadata, is_legacy ? scale->second : 0, flavor);
    if (field.legacy && !is_legacy) return layout;  // Its size cannot be known.
    field.name = name;
    field.unsigned_zero = flavor == Flavor::kMariadb;
    if (field.type == Type::kJson) ++layout.json_fields;
    layout.fields.push_back(std::move(field));
  }
  ReadExtras(extras, facts, layout.fields);
  Bind(schema, layout);
  return layout;
}

}  // namespace freshet::mysql
