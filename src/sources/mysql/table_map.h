#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/schema.h"
#include "sources/mysql/field.h"
#include "sources/mysql/server_facts.h"

namespace freshet::mysql {

// One shape in which the log stores the rows of a followed table.
struct Layout {
  uint32_t table = 0;  // Index into the reader's TableList.
  const TableSchema* schema = nullptr;
  std::vector<Field> fields;
  Flavor flavor = Flavor::kMysql;
  size_t json_fields = 0;
  std::optional<size_t> period_end;  // Index of the field; see TableDetail.
  bool named = false;                // It was logged with binlog_row_metadata=FULL.
  bool fits = false;                 // It has every column of the schema, with the same type.
  bool readable = false;      // It fits, or its table has events and it has the key at least.
  bool as_cataloged = false;  // It fits, and has just the columns that the catalog showed.
};

// Reads the part of a table map event that follows the table's name. Throws kCorrupt.
Layout ParseLayout(std::string_view columns, const TableSchema& schema, Flavor flavor,
                   ServerFacts& facts);

}  // namespace freshet::mysql
