#include "gateway/writes/row_write.h"

#include <algorithm>

#include "core/decimal.h"
#include "core/text.h"

namespace freshet::gateway {
namespace {

// The words are those of Redis, which clients match on.
std::string Sum(Verb verb, Cell held, std::string_view step) {
  const std::string_view start = held.has_value() ? held.text() : "0";
  if (verb == Verb::kAddDecimal) {
    const std::optional<Decimal> left = Decimal::Parse(start);
    const std::optional<Decimal> right = Decimal::Parse(step);
    if (!left || !right) throw Error(ErrorKind::kRejected, "hash value is not a float", "");
    return (*left + *right).Text();
  }
  const std::optional<int64_t> left = ParseNumber<int64_t>(start);
  const std::optional<int64_t> right = ParseNumber<int64_t>(step);
  if (!left || !right || std::to_string(*left) != start) {
    throw Error(ErrorKind::kRejected, "hash value is not an integer", "");
  }
  int64_t sum = 0;
  if (__builtin_add_overflow(*left, *right, &sum)) {
    throw Error(ErrorKind::kRejected, "increment or decrement would overflow", "");
  }
  return std::to_string(sum);
}

}  // namespace

bool Scope::Passes(Row row) const {
  return std::ranges::all_of(filters, [row](const Filter& f) { return f.Accepts(row[f.column]); });
}

void Evaluate(RowWrite& write, Row before, Arena& arena) {
  const auto held = [&] { return before == nullptr ? Cell::Null() : before[write.columns[0]]; };
  write.before = before;
  switch (write.verb) {
    case Verb::kInsert:
      write.applied = before == nullptr;
      break;
    case Verb::kUpdate:
    case Verb::kClear:
    case Verb::kDelete:
      write.applied = before != nullptr;
      break;
    case Verb::kSetIfNull:
      write.applied = !held().has_value();
      break;
    case Verb::kAdd:
    case Verb::kAddDecimal:
      write.sum = Cell(arena.Copy(Sum(write.verb, held(), write.row[write.columns[0]].text())));
      [[fallthrough]];
    case Verb::kSet:
      write.applied = true;
  }
}

Row RowAfter(const RowWrite& write, Arena& arena) {
  if (!write.applied) return write.before;
  if (write.verb == Verb::kDelete) return nullptr;
  const TableSchema& table = *write.scope->schema;
  Cell* row = nullptr;
  if (write.before == nullptr) {
    row = NewRow(*write.scope, write.row, arena);
    std::replace(row, row + table.columns.size(), Cell(), Cell::Null());
  } else {
    row = CopyRow(table, write.before, arena);
  }
  for (const uint32_t id : write.columns) row[id] = write.Result(id);
  return row;
}

Cell* NewRow(const Scope& scope, Row named, Arena& arena) {
  Cell* const row = arena.Make<Cell>(scope.schema->columns.size());
  for (const Filter& filter : scope.filters) {
    const size_t choices = filter.values.size() + (filter.null ? 1 : 0);
    if (choices != 1 || filter.any_value || scope.schema->columns[filter.column].generated)
      continue;
    row[filter.column] = filter.null ? Cell::Null() : Cell(filter.values[0]);
  }
  for (const uint32_t id : scope.key_columns) row[id] = named[id];
  return row;
}

Cell* CopyRow(const TableSchema& table, Row row, Arena& arena) {
  Cell* const copy = arena.Make<Cell>(table.columns.size());
  std::copy_n(row, table.columns.size(), copy);
  return copy;
}

}  // namespace freshet::gateway
