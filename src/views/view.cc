#include "views/view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "core/time.h"
#include "views/json.h"
#include "views/json_syntax.h"

namespace freshet {
namespace {

Error NeverEqual(const std::string& literal, const Column& column, const std::string& cure) {
  return {ErrorKind::kConfig,
          fmt::format("`{}` is of type {}, and never `{}`", column.name, column.sql_type, literal),
          cure};
}

// Whether `text` starts as `example` does, with any digits in place of its digits.
bool StartsLike(std::string_view text, std::string_view example) {
  const auto shape = [](char letter) { return letter >= '0' && letter <= '9' ? '0' : letter; };
  return std::ranges::equal(text.substr(0, example.size()), example, {}, shape, shape);
}

// Values are compared by their bytes, so a spelling that the column never has would match no row.
std::string CanonicalText(const std::string& literal, const Column& column) {
  const std::string& type = column.base_type.empty() ? column.sql_type : column.base_type;
  if (type == "uuid") {
    if (literal.size() == 36) return Lower(literal);
    throw NeverEqual(literal, column, "write its 32 digits with their four dashes");
  }
  // The type shows a label with quotes, escapes or other scripts in a spelling of its own.
  if (type.starts_with("enum('") && !literal.empty() && Printable(literal) == literal &&
      literal.find_first_of("'\\") == literal.npos && type.find("'" + literal + "'") == type.npos) {
    throw NeverEqual(literal, column, "write a label of " + type + ", in the same case");
  }
  const bool timestamp =
      (type.starts_with("timestamp") || type.starts_with("datetime")) && !type.ends_with(']');
  if ((type != "date" && !timestamp) || literal.ends_with("infinity")) return literal;
  const bool zoned = type.ends_with("with time zone");
  const std::string example = timestamp ? "2024-01-31 09:30:00" : "2024-01-31";
  if (StartsLike(literal, example) && (!zoned || literal.ends_with("+00"))) return literal;
  throw NeverEqual(literal, column,
                   "write it as a key shows it: " + example + (zoned ? "+00" : ""));
}

std::string CanonicalLiteral(const std::string& literal, const Column& column) {
  if (column.kind == ValueKind::kText) return CanonicalText(literal, column);
  if (column.kind == ValueKind::kJson || column.kind == ValueKind::kBinary) return literal;
  const bool boolean = column.kind == ValueKind::kBool;
  const std::string word = Lower(Trim(literal));
  if (word == "true" || word == "yes" || word == "t" || word == "1") return boolean ? "t" : "1";
  if (word == "false" || word == "no" || word == "f" || word == "0") return boolean ? "f" : "0";
  if (!boolean && json::IsNumber(word) && word.find('e') == word.npos) {
    return std::string(WithoutTrailingZeros(word));
  }
  throw NeverEqual(literal, column,
                   boolean ? "write true or false" : "write a plain number, such as 12 or 1.5");
}

}  // namespace

std::string_view WithoutTrailingZeros(std::string_view number) {
  if (number.find('.') == number.npos || number.find_first_of("eE") != number.npos) return number;
  number = number.substr(0, number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.remove_suffix(1);
  return number;
}

Filter Filter::Bind(const Condition& condition, const TableSchema& table, uint32_t column) {
  Filter filter{.column = column,
                .kind = table.columns[column].kind,
                .any_value = condition.any_value,
                .null = condition.null};
  for (const std::string& literal : condition.values) {
    filter.values.push_back(CanonicalLiteral(literal, table.columns[column]));
  }
  return filter;
}

bool Filter::Accepts(Cell cell) const {
  if (!cell.has_value()) return null;
  const std::string_view text =
      kind == ValueKind::kNumber ? WithoutTrailingZeros(cell.text()) : cell.text();
  return any_value || std::ranges::find(values, text) != values.end();
}

bool View::Passes(Row row) const {
  return std::ranges::all_of(filters, [row](const Filter& f) { return f.Accepts(row[f.column]); });
}

bool View::Holds(Row row) const {
  if (!HasValues(row, identity) || !Passes(row)) return false;
  if (score) return ScoreOf(row).has_value();
  return entry.shape != Shape::kHash ||
         std::ranges::any_of(columns, [row](uint32_t column) { return row[column].has_value(); });
}

std::string View::KeyFor(Row row) const {
  std::string key;
  AppendKey(row, key);
  return key;
}

std::string View::MemberFor(Row row) const {
  std::string text;
  if (member) member->Append(row, member_columns, text);
  return text;
}

std::optional<double> View::ScoreOf(Row row) const {
  if (!score || !row[*score].has_value()) return std::nullopt;
  const std::string_view text = row[*score].text();
  if (const auto wide = ParseNumber<long double>(text)) {
    if (std::isnan(*wide)) return std::nullopt;
    return ParseNumber<double>(text).value_or(static_cast<double>(*wide));
  }
  const std::optional<int64_t> time_us = ParseInstantUs(text);
  return time_us ? std::optional(static_cast<double>(*time_us) / 1e6) : std::nullopt;
}

bool View::Identify(std::string_view key, std::string_view member_text, Arena& arena,
                    Cell* row) const {
  const auto set = [&](const KeyPattern& from, std::string_view text, const ColumnIds& ids) {
    Key values;
    if (!from.Match(text, &values)) return false;
    for (size_t i = 0; i < ids.size(); ++i) row[ids[i]] = Cell(arena.Copy(values[i]));
    return true;
  };
  if (!set(pattern, key, key_columns)) return false;
  // A column that is in both must be the same in both.
  return !member || (set(*member, member_text, member_columns) && KeyFor(row) == key);
}

void View::AppendJson(Row row, std::string& out) const {
  for (size_t i = 0; i < columns.size(); ++i) {
    out.push_back(i == 0 ? '{' : ',');
    out.append(json_names[i]);
    json::AppendValue(schema->columns[columns[i]].kind, row[columns[i]], out);
  }
  for (size_t i = 0; i < embeds.size(); ++i) {
    out.push_back(',');
    out.append(json_names[columns.size() + i]).append(row[schema->columns.size() + i].text());
  }
  out.push_back('}');
}

}  // namespace freshet
