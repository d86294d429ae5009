#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/schema.h"

namespace freshet::mysql {

// SQL for a value of `column`, from its canonical text, in a form that an index can look up.
// `text` may be any bytes. Nothing if the column cannot hold it.
std::optional<std::string> ColumnLiteral(const Column& column, std::string_view text);

// SQL for a text value from the bytes that the column stores.
std::string StoredTextLiteral(const Column& column, std::string_view stored);

// SQL for the column, to compare with the literal for `text`.
std::string ColumnOperand(const Column& column, std::string_view text);

// The number that an ENUM or a SET sorts by, if the catalog alone can tell it.
std::optional<uint64_t> MemberNumber(const Column& column, std::string_view text);

}  // namespace freshet::mysql
