#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/arena.h"
#include "core/row.h"
#include "core/schema.h"
#include "sources/postgres/relation.h"

// Between PostgreSQL's text and cells. Text that cannot be decoded throws kCorrupt.
namespace freshet::postgres {

// The cell for what a type's output function printed: a copy, or for bytea the raw bytes.
Cell DecodeValue(std::string_view text, bool binary, Arena& arena);

// A row from one line of COPY's text format, which must have a field for each of `kinds`.
Cell* DecodeCopyLine(std::string_view line, std::span<const ValueKind> kinds, Arena& arena);

// The canonical text of a column's default, from the SQL for it, if that is a constant.
std::optional<std::string> ConstantDefault(const Attribute& attribute, std::string_view sql);

// The input form of a bytea.
std::string EncodeBytea(std::string_view bytes);

// `name` as a quoted identifier.
std::string QuoteName(std::string_view name);

}  // namespace freshet::postgres
