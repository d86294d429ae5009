#pragma once

#include <any>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/schema.h"

// What this source keeps in Column::detail and TableSchema::detail.
namespace freshet::mysql {

enum class Flavor : uint8_t { kMysql, kMariadb };

// Column types, as far as they differ in how a value is printed or compared.
enum class Type : uint8_t {
  kInteger,
  kDecimal,
  kFloat,
  kDouble,
  kBit,
  kYear,
  kDate,
  kTime,
  kDateTime,
  kTimestamp,
  kText,
  kBinary,  // Geometry and vectors too.
  kEnum,
  kSet,
  kJson,  // MySQL's binary form. MariaDB's JSON is kText.
  kUuid,
  kInet4,
  kInet6,
};

struct TableName {
  std::string database;
  std::string table;

  auto operator<=>(const TableName&) const = default;
};

struct ColumnDetail {
  Type type = Type::kText;
  bool is_unsigned = false;
  bool zerofill = false;
  uint8_t scale = 0;      // Digits after the point, in a decimal or a time.
  double real_limit = 0;  // 10^(M-D) for a FLOAT(M,D) or a DOUBLE(M,D).
  std::string charset;
  std::string collation;
  // Of an ENUM or SET. The catalog shows a character outside the BMP as a question mark.
  std::vector<std::string> members;
};

// Describes the whole table, also in a schema that was narrowed.
struct TableDetail {
  TableName name;
  std::vector<std::string> column_names;
  // The log does not give the size of a time in MariaDB 5.3's format. It follows from the scale.
  std::map<std::string, uint8_t> legacy_time_scales;
  std::string period_end;  // In a system-versioned table, the column that marks a row as history.
  bool transactional = true;
  bool readable = false;  // The catalog shows that the account may select every column.
  bool key_is_primary = false;
  std::string prefix_index;        // The key's index, if it holds only the start of some column.
  std::vector<bool> key_descends;  // For each column of the key.
  std::map<std::string, std::vector<std::string>> indexes;  // The columns of each usable B-tree.
  std::vector<TableName> ancestors;  // Tables whose changes can cascade into this one.
};

inline const ColumnDetail& DetailOf(const Column& column) {
  return std::any_cast<const ColumnDetail&>(column.detail);
}

inline const TableDetail& DetailOf(const TableSchema& table) {
  return std::any_cast<const TableDetail&>(table.detail);
}

}  // namespace freshet::mysql
