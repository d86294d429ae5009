#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/row.h"
#include "core/schema.h"
#include "views/view.h"

// What a write means, whichever way it takes to the database.
namespace freshet::gateway {

// Which rows of a table a key entry reaches, and by what it names them.
struct Scope {
  std::shared_ptr<const TableSchema> schema;
  ColumnIds key_columns;
  std::vector<Filter> filters;
  // All of the above by name, in the queue's format. Equal for entries that address rows alike.
  std::string descriptor;

  bool Passes(Row row) const;
};

// The letters are stored in the queue.
enum class Verb : char {
  kSet = 's',         // Sets columns, and makes the row if there is none.
  kInsert = 'i',      // The same, but only if there is none.
  kUpdate = 'u',      // The same, but only if there is one.
  kClear = 'c',       // Sets columns to NULL, if there is a row.
  kSetIfNull = 'n',   // Sets one column, unless it has a value.
  kAdd = 'a',         // Adds an integer to one column.
  kAddDecimal = 'f',  // Adds any number to one column.
  kDelete = 'd',
};

inline bool Adds(Verb verb) { return verb == Verb::kAdd || verb == Verb::kAddDecimal; }
// Whether its effect is the same whatever the row held.
inline bool IsBlind(Verb verb) {
  return verb == Verb::kSet || verb == Verb::kClear || verb == Verb::kDelete;
}

// One write to one row. It owns nothing.
struct RowWrite {
  const Scope* scope = nullptr;
  Verb verb = Verb::kSet;
  std::string_view row_id;            // The key's values, packed.
  Row row = nullptr;                  // The key and the operands; holes elsewhere.
  std::span<const uint32_t> columns;  // Those that it names, each once.
  bool reads_columns = false;         // Whether the sender needs their cells in `before`.
  bool reads_row = false;             // Or all cells.

  // The outcome.
  Row before = nullptr;  // Null if there was no row.
  bool applied = false;
  Cell sum;

  // What it stores in one of `columns`.
  Cell Result(uint32_t column) const { return Adds(verb) ? sum : row[column]; }
};

// Sets the outcome of `write` on the row `before`. Throws kRejected where Redis gives an error.
void Evaluate(RowWrite& write, Row before, Arena& arena);

// The row after an evaluated write; null if there is none. A new row has NULL for what only the
// database knows.
Row RowAfter(const RowWrite& write, Arena& arena);

// A row with the key of `named`, what the scope's filters leave no choice in, and else holes.
Cell* NewRow(const Scope& scope, Row named, Arena& arena);
Cell* CopyRow(const TableSchema& table, Row row, Arena& arena);

}  // namespace freshet::gateway
