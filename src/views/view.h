#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/row.h"
#include "core/schema.h"
#include "views/key_pattern.h"

namespace freshet {

// 1.50 and 1.5 are one number.
std::string_view WithoutTrailingZeros(std::string_view number);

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

// One entry bound to one table: which rows have a key, its name and its value. Immutable.
// Rows passed in have a cell for each column of `schema`.
//
//   - A set has a key for many rows, and a member for each.
//   - A document has embeds. Its value needs rows from views/documents.h, which have one more cell
//     for each embed, holding its JSON.
//   - An embed is a view too. Its `key_columns` are those that it is matched by.
//   - An `invalidate` rule has keys and no value.
//   - A feed has an event for each change, made of `columns`. Only a stream's or a channel's has
//     keys that mean anything.
struct View {  // NOLINT(misc-no-recursion)
  KeyPattern pattern;
  KeyEntry entry;
  uint32_t id = 0;     // For Plan::view().
  uint32_t table = 0;  // Index into Plan::tables.
  std::shared_ptr<const TableSchema> schema;
  ColumnIds key_columns;  // In the template's order.
  ColumnIds columns;      // The value's.
  ColumnIds identity;     // What tells its rows apart: `key_columns`, then a member's other ones.
  ColumnIds inputs;       // Every column that anything here reads.
  std::vector<Filter> filters;
  // For each of `columns` and then of `embeds`, its quoted name and a colon.
  std::vector<std::string> json_names;
  bool primary = false;    // `identity` is the table's key, and nothing else.
  bool backfilled = true;  // Whether it starts with a copy of the table.
  // A hash of all that decides what the keys hold. When it changes, they are rebuilt.
  std::string definition;

  std::optional<KeyPattern> member;
  ColumnIds member_columns;
  std::optional<uint32_t> score;

  std::vector<View> embeds;
  // Of an embed: the columns of the row around it that `key_columns` must equal, and its field.
  ColumnIds outer_columns;
  std::string field;
  bool many = false;

  bool is_rule() const { return entry.style.has_value(); }
  bool is_feed() const { return entry.is_feed(); }
  bool is_set() const { return entry.is_set(); }
  bool is_document() const { return !embeds.empty(); }
  bool owns_keys() const { return !is_rule() && entry.shape <= Shape::kStream; }

  // Whether each row that Holds() is in the sink at all times, so that an absent key is drift.
  bool complete() const { return backfilled && entry.ttl.count() == 0; }

  bool Passes(Row row) const;  // The filters.
  // Whether `row` has a key here: its identity is not NULL, it passes the filters, and its value is
  // not an empty hash or a member with no score. Its `inputs` must have no holes.
  bool Holds(Row row) const;

  void AppendKey(Row row, std::string& out) const { pattern.Append(row, key_columns, out); }
  std::string KeyFor(Row row) const;
  std::string MemberFor(Row row) const;  // Empty if this is no set.
  // A time's is in seconds since 1970. Nothing for NULL, NaN or a date that does not exist.
  std::optional<double> ScoreOf(Row row) const;
  // Sets the `identity` cells of `row` to text in `arena`. False if no row has this key and member.
  bool Identify(std::string_view key, std::string_view member_text, Arena& arena, Cell* row) const;

  // A hash is the `columns` that are not NULL, by name. This is the value under `as: json`.
  void AppendJson(Row row, std::string& out) const;
};

}  // namespace freshet
