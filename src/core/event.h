#pragma once

#include <cstdint>
#include <string>

#include "core/batch.h"
#include "core/row.h"

// What sinks that keep every change, and not only the last, are given.
namespace freshet {

enum class EventOp : uint8_t {
  kSnapshot,  // `after` only: the row as it was read, which is how it is at this place in the log.
  kInsert,    // `after` only.
  kUpdate,    // `before` and `after`. The key may differ between them.
  kDelete,    // `before` only.
  kTruncate,  // No rows.
};

// The key's cells are values in each row. Others may be holes, as in a Change.
struct Event {
  EventOp op = EventOp::kSnapshot;
  Row before = nullptr;
  Row after = nullptr;
  // Null for what Freshet read from the table and not from the log: snapshots, and the deletion of
  // a row that a read found gone.
  const Origin* origin = nullptr;
  uint64_t offset = 0;
  uint32_t row = 0;

  // Whether it is an update that gives its row another `key`.
  bool Moves(const ColumnIds& key) const {
    return op == EventOp::kUpdate && before != nullptr && Differ(before, after, key);
  }
  // The halves of such an update, for a sink that files events by key.
  Event AsDelete() const { return {EventOp::kDelete, before, nullptr, origin, offset, row}; }
  Event AsInsert() const { return {EventOp::kInsert, nullptr, after, origin, offset, row}; }
};

// Rows of a table may have changed at this place without an event for each change.
struct Gap {
  std::string reason;
  bool snapshot_follows = false;  // Of every row; those that it leaves out have been deleted.
};

}  // namespace freshet
