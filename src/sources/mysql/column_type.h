#pragma once

#include <optional>
#include <string>

#include "core/schema.h"
#include "sources/mysql/detail.h"

namespace freshet::mysql {

// A row of information_schema.COLUMNS.
struct ColumnFacts {
  std::string name;
  std::string data_type;
  std::string column_type;
  std::string charset;
  std::string collation;
  std::string extra;
  bool nullable = true;
  uint8_t scale = 0;
};

// Has no detail if the type is unknown.
Column MakeColumn(const ColumnFacts& facts);

// The canonical text for what COLUMN_DEFAULT shows, unless that is an expression.
std::optional<std::string> ConstantDefault(const Column& column, const std::string& shown,
                                           Flavor flavor);

}  // namespace freshet::mysql
