#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/writes/queue_format.h"
#include "gateway/writes/text_map.h"

namespace freshet::gateway {

// What queued writes make of one row. It holds values and never steps, so it gives the same row
// whether or not the stored one already has some of the writes in it.
struct Patch {
  bool deleted = false;   // The stored row no longer counts.
  bool creates = false;   // There is a row, even if none is stored.
  Cell* cells = nullptr;  // Holes for what they leave alone.

  // It is as right as a read of the database at this time. A sum or a condition ages with the row
  // that it started from, and another process's write may have been applied and overwritten.
  Clock::time_point as_of = Clock::time_point::max();

  // Takes in one more write, which has been evaluated.
  void Add(const RowWrite& write);

  // Null if there is no row in the scope then. `key` has the key's columns.
  Row Over(Row stored, const Scope& scope, Row key, Arena& arena) const;
};

// The overlay: the queued writes by row. Each has a sequence number, rising in the order of the
// queue. A write's bytes must last until it is retired. Not thread-safe.
class PendingRows {
 public:
  // `as_of` is that of the stored row that the write was evaluated on; none for a write that
  // another process took.
  void Add(const QueuedWrite& write, uint64_t sequence, std::optional<Clock::time_point> as_of);
  // The database made `sum` of an addition. If something else changed the column, later additions
  // now start from there.
  void Correct(const QueuedWrite& write, uint64_t sequence, std::string_view sum);
  // Any of the writes may have been applied and overwritten by now, as another process's may.
  void Doubt();
  // Forgets what the writes up to `sequence` did to the row of `write`.
  void Retire(const QueuedWrite& write, uint64_t sequence);

  // A copy, in `arena`, in the terms of the scope's schema.
  std::optional<Patch> Find(const Scope& scope, std::string_view row_id, Arena& arena) const;
  bool Holds(const Scope& scope, std::string_view row_id) const;
  // Whether the table has writes that address rows in another way, and so may be to any of these.
  bool HoldsStrangers(const Scope& scope) const;

 private:
  struct Field {
    std::string_view name;
    Cell value;
    uint64_t sequence = 0;
    Clock::time_point as_of = Clock::time_point::max();
    // What each addition since the last plain write came to. `value` points into the last.
    std::unique_ptr<std::list<std::pair<uint64_t, std::string>>> sums;
  };

  // Sequence numbers are 0 for never.
  struct PendingRow {
    uint64_t deleted = 0;
    uint64_t created = 0;
    uint64_t foreign = 0;
    uint64_t last = 0;
    std::vector<Field> fields;
  };

  using Rows = TextMap<PendingRow>;

  static bool IsVoid(const QueuedWrite& write, const PendingRow& row);
  const PendingRow* FindRow(std::string_view descriptor, std::string_view row_id) const;

  TextMap<Rows> by_descriptor_;
};

}  // namespace freshet::gateway
