#pragma once

#include <string>
#include <string_view>

#include "core/error.h"
#include "core/row.h"
#include "core/schema.h"

// The text that a write sends, and that comes back when it fails.
namespace freshet::postgres {

// What PostgreSQL would drop from a value of one type, without a word.
class Precision {
 public:
  // As format_type() prints it, and not a domain.
  explicit Precision(std::string_view sql_type);

  bool Keeps(std::string_view text) const;

 private:
  enum class Kind : uint8_t { kAny, kDecimal, kDate, kLocalTime, kTime, kCharacters };

  Kind kind_ = Kind::kAny;
  int64_t limit_ = 0;
};

// Appends a value or NULL as an element of an array's text.
void AppendElement(ValueKind kind, Cell cell, std::string& array);

// What SQLSTATE `state` means for a write. `general` is what it means for any statement.
Error WriteError(std::string_view state, std::string_view message, const Error& general);

}  // namespace freshet::postgres
