#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/row.h"

namespace freshet {

// A place in a database's log, between transactions. Immutable; only its source can read it.
class Position {
 public:
  virtual ~Position() = default;

  // Whether a reader that is here has passed `barrier`, a result of Database::EndOfLog().
  virtual bool Covers(const Position& barrier) const = 0;
  // Versioned printable text for Source::OpenLog(). It names the database's lineage too.
  virtual std::string Serialize() const = 0;
  // A short form for people.
  virtual std::string Describe() const = 0;
};

using PositionPtr = std::shared_ptr<const Position>;

enum class Op : uint8_t {
  kInsert,  // `after` only.
  kUpdate,  // `before` and `after`.
  kDelete,  // `before` only.
  kReread,  // `after` has just a key. That row may have changed or gone: ask the database.
  kReset,   // No rows. Any row of the table may have changed: rebuild it.
};

// The transaction that made a change. Its text is in the batch's arena.
struct Origin {
  std::string_view id;         // A GTID as the server prints it, or PostgreSQL's xid.
  int64_t commit_time_us = 0;  // Since 1970, as exact as the log has it.
  // MySQL and MariaDB.
  std::string_view file;
  uint32_t server_id = 0;
  uint32_t thread = 0;
  // PostgreSQL: where the commit record before this one starts, if known, and where this one does.
  uint64_t previous_commit_lsn = 0;
  uint64_t commit_lsn = 0;
};

// One change to one table. The key's cells are values in every row that is present. Other cells
// are holes where the log omits them: Unchanged in an update's `after` if the column kept a value
// that `before` does not have either, else unknown.
struct Change {
  Op op = Op::kInsert;
  bool cascades = true;    // False if no foreign-key action ran: they were off, or this is DDL.
  bool truncated = false;  // A kReset that is nothing but a TRUNCATE: the table is now empty.
  uint32_t table = 0;      // Index into the reader's TableList.
  Cell* before = nullptr;
  Cell* after = nullptr;
  // Set for a table with `has_events`, and for the parents of its cascades.
  const Origin* origin = nullptr;
  uint64_t offset = 0;  // Of its event in the binlog file, or its own LSN.
  uint32_t row = 0;     // Among the rows of that event.
};

// Whether `change` is an update that is known to leave `columns` as they were.
inline bool KeepsColumns(const Change& change, const ColumnIds& columns) {
  return change.op == Op::kUpdate && std::ranges::all_of(columns, [&](uint32_t id) {
           const Cell after = change.after[id];
           return after.is_unchanged() || (!after.is_hole() && after == change.before[id]);
         });
}

// Committed changes in log order, and the memory that they point to.
struct Batch {
  // A reader stops at the end of the transaction that takes a batch past either of these.
  static constexpr size_t kFullChanges = 2048;
  static constexpr size_t kFullBytes = size_t{1} << 20;
  // It stops inside a transaction only when that one alone has added more than either of these.
  static constexpr size_t kWholeChanges = 16384;
  static constexpr size_t kWholeBytes = size_t{256} << 20;

  Arena arena;
  std::vector<Change> changes;
  // Set if the last transaction goes on in the next batch: the index of its first change here.
  std::optional<size_t> unfinished_from;
  // DDL passed, or the log shows a table in another shape than the reader was given.
  bool catalog_changed = false;

  bool full() const { return changes.size() >= kFullChanges || arena.used_bytes() >= kFullBytes; }

  void Clear() {
    arena.Clear();
    changes.clear();
    unfinished_from.reset();
    catalog_changed = false;
  }
};

}  // namespace freshet
