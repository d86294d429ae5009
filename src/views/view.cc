#include "views/view.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "views/json.h"
#include "views/json_syntax.h"

namespace freshet {
namespace {

// 1.50 and 1.5 are one number.
std::string_view WithoutTrailingZeros(std::string_view number) {
  if (number.find('.') == number.npos || number.find_first_of("eE") != number.npos) return number;
  number = number.substr(0, number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.remove_suffix(1);
  return number;
}

std::string CanonicalLiteral(const std::string& literal, const Column& column) {
  if (column.kind != ValueKind::kBool && column.kind != ValueKind::kInteger &&
      column.kind != ValueKind::kNumber) {
    return literal;
  }
  const bool boolean = column.kind == ValueKind::kBool;
  const std::string word = Lower(Trim(literal));
  if (word == "true" || word == "yes" || word == "t" || word == "1") return boolean ? "t" : "1";
  if (word == "false" || word == "no" || word == "f" || word == "0") return boolean ? "f" : "0";
  if (!boolean && json::IsNumber(word) && word.find('e') == word.npos) {
    return std::string(WithoutTrailingZeros(word));
  }
  throw Error(
      ErrorKind::kConfig,
      fmt::format("`{}` is of type {}, and never `{}`", column.name, column.sql_type, literal),
      boolean ? "write true or false" : "write a plain number, such as 12 or 1.5");
}

}  // namespace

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

bool View::Holds(Row row) const {
  if (!HasValues(row, key_columns)) return false;
  if (!std::ranges::all_of(filters, [row](const Filter& f) { return f.Accepts(row[f.column]); })) {
    return false;
  }
  return entry.shape == Shape::kJson ||
         std::ranges::any_of(columns, [row](uint32_t column) { return row[column].has_value(); });
}

std::string View::KeyFor(Row row) const {
  std::string key;
  AppendKey(row, key);
  return key;
}

void View::AppendJson(Row row, std::string& out) const {
  for (size_t i = 0; i < columns.size(); ++i) {
    out.push_back(i == 0 ? '{' : ',');
    out.append(json_names[i]);
    json::AppendValue(schema->columns[columns[i]].kind, row[columns[i]], out);
  }
  out.push_back('}');
}

}  // namespace freshet
