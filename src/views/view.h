#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/row.h"
#include "core/schema.h"
#include "views/key_pattern.h"

namespace freshet {

// A `where` condition, bound to its column.
struct Filter {
  uint32_t column = 0;
  ValueKind kind = ValueKind::kText;
  std::vector<std::string> values;  // Canonical text.
  bool any_value = false;
  bool null = false;

  // Throws kConfig if a value is not of the column's kind.
  static Filter Bind(const Condition& condition, const TableSchema& table, uint32_t column);

  bool Accepts(Cell cell) const;
};

// One key entry bound to one table: which rows have a key, its name and its value. Immutable.
// An `invalidate` rule is a view with keys and no value.
// Rows passed in have a cell for each column of `schema`.
struct View {
  KeyPattern pattern;
  KeyEntry entry;
  uint32_t id = 0;     // For Plan::view().
  uint32_t table = 0;  // Index into Plan::tables.
  std::shared_ptr<const TableSchema> schema;
  ColumnIds key_columns;  // In the template's order.
  ColumnIds columns;      // The value's.
  ColumnIds inputs;       // Every column that the key, the value or a filter reads.
  std::vector<Filter> filters;
  std::vector<std::string> json_names;  // For each of `columns`, its quoted name and a colon.
  bool primary = false;                 // The key is made of the table's key, and nothing else.
  // A hash of all that decides what the keys hold. When it changes, they are rebuilt.
  std::string definition;

  bool is_rule() const { return entry.style.has_value(); }

  // Whether each row that Holds() is in the sink at all times, so that an absent key is drift.
  bool complete() const { return !entry.on_demand && entry.ttl.count() == 0; }

  // Whether `row` has a key here: its key columns are not NULL, it passes the filters, and its
  // value is not an empty hash. Its `inputs` must have no holes.
  bool Holds(Row row) const;

  void AppendKey(Row row, std::string& out) const { pattern.Append(row, key_columns, out); }
  std::string KeyFor(Row row) const;

  // A hash is the `columns` that are not NULL, by name. This is the value under `as: json`.
  void AppendJson(Row row, std::string& out) const;
};

}  // namespace freshet
