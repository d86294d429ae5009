#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/row.h"
#include "core/schema.h"

namespace freshet::redis {

// Encodes rows as RESTORE takes them. Redis keeps a small hash as one packed list; handed that list
// ready-made, it has one argument to parse in place of two per column, and no field to search for.
// RESTORE also replaces a key of any type in one command, so a write cannot leave part of a row.
class HashDump {
 public:
  // Valid until the next call. At least one of `columns` must be a value.
  std::string_view Encode(const TableSchema& table, std::span<const uint32_t> columns, Row row);

 private:
  std::string buffer_;
};

}  // namespace freshet::redis
