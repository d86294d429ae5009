#include "debezium/encoder_row.h"

#include "core/text.h"
#include "views/json.h"

namespace freshet::debezium::encoding {

RowStruct::RowStruct(const TableSchema& table, const ColumnIds& columns, bool postgres,
                     DecimalMode decimals) {
  for (const uint32_t id : columns) {
    const Column& column = table.columns[id];
    Codec codec = postgres ? PostgresCodec(column, decimals) : MysqlCodec(column, decimals);
    // Debezium gives a default that the database computes as the type's zero.
    std::string preset;
    if (codec.takes_default && column.default_value) {
      if (!codec.Write(*column.default_value, preset) && !column.nullable) preset = codec.zero;
    } else if (codec.takes_default && column.computed_default && (postgres || codec.is_time)) {
      preset = codec.zero;
    }
    const std::string name = json::Quoted(column.name);
    fields_.push_back({.column = id,
                       .optional = column.nullable,
                       .opening = (fields_.empty() ? "{" : ",") + name + ":",
                       .ending = fmt::format(R"({}{},"field":{})",
                                             preset.empty() ? "" : R"(,"default":)", preset, name),
                       .codec = std::move(codec)});
    if (!preset.empty()) fields_.back().codec.zero = preset;
  }
}

std::string RowStruct::Schemas(bool lenient) const {
  std::vector<std::string> schemas;
  schemas.reserve(fields_.size());
  for (const Field& field : fields_) {
    schemas.push_back(field.codec.Schema(field.optional || lenient, field.ending));
  }
  return Join(schemas, ",");
}

bool RowStruct::AppendOpen(Row row, Image image, std::string& out) const {
  bool fits = true;
  for (const Field& field : fields_) {
    out += field.opening;
    const Cell cell = row[field.column];
    if (cell.has_value() && field.codec.Write(cell.text(), out)) continue;
    fits &= AppendAbsent(field, cell, image, out);
  }
  return fits;
}

bool RowStruct::AppendAbsent(const Field& field, Cell cell, Image image, std::string& out) {
  std::string_view json = "null";
  if (cell.is_hole() && image == Image::kNew) {
    json = field.codec.unavailable;
  } else if (!field.optional && (cell.is_hole() || (cell.has_value() && field.codec.is_time))) {
    json = field.codec.zero;
  }
  out += json;
  return field.optional || json != "null";
}

void RowStruct::AppendForHeader(Row row, std::string& out) const {
  for (const Field& field : fields_) {
    out += field.opening;
    const Cell cell = row[field.column];
    if (field.codec.is_unscaled) {
      json::AppendValue(ValueKind::kNumber, cell, out);
    } else if (!field.codec.Write(cell.text(), out)) {
      AppendAbsent(field, cell, Image::kNew, out);
    }
  }
  out += '}';
}

}  // namespace freshet::debezium::encoding
