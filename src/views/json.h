#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/arena.h"
#include "core/row.h"
#include "core/schema.h"

// Rows as JSON objects and back, by the rules of docs/values.md.
namespace freshet::json {

void AppendString(std::string_view text, std::string& out);
std::string Quoted(std::string_view text);

// `cell` is a value or NULL.
void AppendValue(ValueKind kind, Cell cell, std::string& out);

// Sets the cells of `row` that the object `text` names, to text in `arena`. Only `columns` may be
// named. JSON's null is NULL, also in a JSON column. Throws kRejected.
void ParseObject(std::string_view text, const TableSchema& table, std::span<const uint32_t> columns,
                 Arena& arena, Cell* row);

}  // namespace freshet::json
