#include "sources/mysql/literal.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "sources/mysql/connection.h"

namespace freshet::mysql {
namespace {

bool AllDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool IsDecimalText(std::string_view text) {
  constexpr size_t kMaxDecimalChars = 67;
  if (text.starts_with('-')) text.remove_prefix(1);
  const size_t point = text.find('.');
  return text.size() <= kMaxDecimalChars && AllDigits(text.substr(0, point)) &&
         (point == std::string_view::npos || AllDigits(text.substr(point + 1)));
}

// Whether `text` has digits wherever `limit` does, the same bytes elsewhere, and no number larger.
bool FitsUnder(std::string_view text, std::string_view limit) {
  if (text.size() != limit.size()) return false;
  for (size_t at = 0; at < limit.size(); ++at) {
    const size_t size = std::min(limit.find_first_of("-: ", at), limit.size()) - at;
    const std::string_view number = text.substr(at, size);
    if (!AllDigits(number) || number > limit.substr(at, size)) return false;
    at += size;
    if (at < limit.size() && text[at] != limit[at]) return false;
  }
  return true;
}

// MySQL fails a whole query that compares a column with a malformed time.
bool IsTimeText(const ColumnDetail& detail, std::string_view text) {
  if (detail.scale > 0) {
    const size_t point = text.find('.');
    if (point == std::string_view::npos || text.size() - point - 1 != detail.scale) return false;
    if (!AllDigits(text.substr(point + 1))) return false;
    text = text.substr(0, point);
  }
  if (detail.type == Type::kDate) return FitsUnder(text, "9999-12-31");
  if (detail.type != Type::kTime) return FitsUnder(text, "9999-12-31 23:59:59");
  if (text.starts_with('-')) text.remove_prefix(1);
  return FitsUnder(text, "99:59:59") || FitsUnder(text, "838:59:59");
}

// With an exponent it is a DOUBLE to the server, and every FLOAT is exactly some DOUBLE.
template <typename Real>
std::optional<std::string> RealLiteral(std::string_view text) {
  const std::optional<Real> value = ParseNumber<Real>(text);
  if (!value || !std::isfinite(*value)) return std::nullopt;
  return fmt::format("{:.17e}", static_cast<double>(*value));
}

std::optional<std::string> LiteralIf(bool valid, std::string literal) {
  return valid ? std::optional(std::move(literal)) : std::nullopt;
}

// Bytes that are not UTF-8, or have no place in the character set, become NULL or question marks.
std::string StringLiteral(const ColumnDetail& detail, std::string_view text) {
  if (detail.charset.empty() || detail.charset == "binary") return "_binary " + BytesLiteral(text);
  return fmt::format("CONVERT(CONVERT({} USING utf8mb4) USING {}) COLLATE {}", BytesLiteral(text),
                     QuoteName(detail.charset), QuoteName(detail.collation));
}

std::optional<uint64_t> OrdinalOf(const ColumnDetail& detail, std::string_view text) {
  std::string shown;  // As the catalog would show it.
  for (size_t i = 0; i < text.size(); ++i) {
    const bool outside_bmp = static_cast<uint8_t>(text[i]) >= 0xf0;
    shown += outside_bmp ? '?' : text[i];
    if (outside_bmp) i += 3;
  }
  if (std::ranges::count(detail.members, shown) != 1) return std::nullopt;
  return std::ranges::find(detail.members, shown) - detail.members.begin() + 1;
}

}  // namespace

std::optional<std::string> ColumnLiteral(const Column& column, std::string_view text) {
  const ColumnDetail& detail = DetailOf(column);
  switch (detail.type) {
    case Type::kInteger:
    case Type::kBit:
    case Type::kYear: {
      const bool is_signed = detail.type == Type::kInteger && !detail.is_unsigned;
      return LiteralIf(is_signed ? ParseNumber<int64_t>(text).has_value()
                                 : ParseNumber<uint64_t>(text).has_value(),
                       std::string(text));
    }
    case Type::kDecimal:
      return LiteralIf(IsDecimalText(text), std::string(text));
    case Type::kFloat:
      return RealLiteral<float>(text);
    case Type::kDouble:
      return RealLiteral<double>(text);
    case Type::kDate:
    case Type::kTime:
    case Type::kDateTime:
    case Type::kTimestamp:
      return LiteralIf(IsTimeText(detail, text), fmt::format("'{}'", text));
    case Type::kUuid:
    case Type::kInet4:
    case Type::kInet6:
      return LiteralIf(
          text.find_first_not_of("0123456789abcdefABCDEF-.:") == std::string_view::npos,
          fmt::format("'{}'", text));
    default:
      return StringLiteral(detail, text);
  }
}

std::string StoredTextLiteral(const Column& column, std::string_view stored) {
  const ColumnDetail& detail = DetailOf(column);
  return fmt::format("CONVERT({} USING {}) COLLATE {}", BytesLiteral(stored),
                     QuoteName(detail.charset), QuoteName(detail.collation));
}

// The largest value of a FLOAT(M,D) can round up to one that is outside its range. MySQL then holds
// that no row equals it, unless the column is part of an expression.
std::string ColumnOperand(const Column& column, std::string_view text) {
  const ColumnDetail& detail = DetailOf(column);
  const bool overflows = detail.real_limit > 0 && std::abs(ParseNumber<double>(text).value_or(0)) >=
                                                      detail.real_limit * (1 - 1e-6);
  return QuoteName(column.name) + (overflows ? " * 1e0" : "");
}

std::optional<uint64_t> MemberNumber(const Column& column, std::string_view text) {
  const ColumnDetail& detail = DetailOf(column);
  if (text.empty() && std::ranges::count(detail.members, "") == 0) return 0;
  if (detail.type == Type::kEnum) return OrdinalOf(detail, text);
  uint64_t bits = 0;
  for (const std::string_view member : Split(text, ',')) {
    const std::optional<uint64_t> ordinal = OrdinalOf(detail, member);
    if (!ordinal) return std::nullopt;
    bits |= uint64_t{1} << ((*ordinal - 1) % 64);
  }
  return bits;
}

}  // namespace freshet::mysql
