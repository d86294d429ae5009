#include "sources/postgres/write_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/decimal.h"
#include "core/text.h"
#include "core/writer.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

bool HasNonzeroDigit(std::string_view text, size_t from) {
  return text.find_first_of("123456789", from) != text.npos;
}

}  // namespace

Precision::Precision(std::string_view sql_type) {
  constexpr int64_t kMicroseconds = 6;
  if (sql_type.ends_with(']')) return;
  const std::string_view sized = sql_type.substr(0, sql_type.find(')'));
  const std::optional<int64_t> last_size =
      ParseNumber<int64_t>(sized.substr(sized.find_last_of("(,") + 1));
  const std::string_view word = sql_type.substr(0, sql_type.find_first_of("( "));
  if (word == "numeric" && last_size) {
    kind_ = Kind::kDecimal;
  } else if (word == "date") {
    kind_ = Kind::kDate;
  } else if (word == "time" || word == "timestamp" || word == "interval") {
    kind_ = sql_type.ends_with("without time zone") ? Kind::kLocalTime : Kind::kTime;
  } else if (sql_type.starts_with("character varying(")) {
    kind_ = Kind::kCharacters;
  }
  limit_ = last_size.value_or(kMicroseconds);
}

bool Precision::Keeps(std::string_view text) const {
  if (kind_ == Kind::kAny) return true;
  const size_t colon = text.find(':');
  switch (kind_) {
    case Kind::kDecimal: {
      const std::optional<Decimal> number = Decimal::Parse(Trim(text));
      return number ? number->decimals() <= limit_ : text.find('.') == text.npos;
    }
    case Kind::kDate:
      return colon == text.npos || !HasNonzeroDigit(text, colon - std::min<size_t>(colon, 2));
    case Kind::kCharacters:  // Spaces are all that it cuts.
      return !text.ends_with(' ') ||
             std::ranges::count_if(text, [](uint8_t c) { return (c & 0xC0U) != 0x80; }) <= limit_;
    default:
      return std::cmp_less_equal(SecondsDecimals(text), limit_) &&
             (kind_ == Kind::kTime || !HasNonzeroDigit(text, text.find_first_of("+-", colon)));
  }
}

void AppendElement(ValueKind kind, Cell cell, std::string& array) {
  if (cell.is_null()) {
    array += "NULL";
    return;
  }
  array += '"';
  if (kind == ValueKind::kBinary) {
    array.append(1, '\\').append(EncodeBytea(cell.text()));
  } else {
    for (const char c : cell.text()) {
      if (c == '"' || c == '\\') array += '\\';
      array += c;
    }
  }
  array += '"';
}

// The first line of a message has no values, except in the class of data errors, which quotes them.
Error WriteError(std::string_view state, std::string_view message, const Error& general) {
  if (general.kind() != ErrorKind::kRejected) return general;
  std::string reason(message);
  const size_t open = reason.find('"');
  if (!state.starts_with("23") && !state.starts_with("P0") && open != reason.npos &&
      !state.starts_with("428")) {
    reason.replace(open, reason.rfind('"') + 1 - open, "...");
  }
  return WriteRefused(fmt::format("{} (SQLSTATE {})", reason, state));
}

}  // namespace freshet::postgres
