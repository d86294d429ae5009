#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the history holds, and what can be asked of it. Times are microseconds since 1970.
namespace freshet::history {

// The first five are EventOp's.
enum class Operation : uint8_t { kSnapshot, kInsert, kUpdate, kDelete, kTruncate, kGap };
inline constexpr std::array<std::string_view, 6> kOperationNames{"snapshot", "insert",   "update",
                                                                 "delete",   "truncate", "gap"};

inline std::string_view NameOf(Operation op) { return kOperationNames.at(static_cast<size_t>(op)); }

inline constexpr int64_t kLatest = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kEarliest = std::numeric_limits<int64_t>::min();

// One event. Something else owns its text, which is empty where the file has NULL.
struct Record {
  int64_t id = 0;
  std::string_view table;
  std::string_view key;
  std::string_view old_key;  // Counts only if `moved`.
  bool moved = false;        // An update that changed the key.
  Operation op = Operation::kSnapshot;
  std::string_view txn;
  int64_t time_us = 0;
  std::string_view before;  // JSON objects.
  std::string_view after;
  std::string_view reason;  // Of a gap.

  bool has_key() const { return op < Operation::kTruncate; }
  bool Concerns(std::string_view in_table, std::string_view row) const {
    return has_key() && table == in_table && (key == row || (moved && old_key == row));
  }
  // What it leaves under `row`, a key that it concerns. Empty for no row.
  std::string_view Leaves(std::string_view row) const { return key == row ? after : ""; }
};

// Returns whether to go on. The record's text lasts for the call.
using Visitor = std::function<bool(const Record&)>;

// Each part that is left alone lets every event through.
struct Selection {
  std::string table;
  // Needs `table`. The table's truncates and gaps pass too, as they bear on each of its rows.
  std::optional<std::string> key;
  uint32_t ops = ~0U;  // A bit for each Operation.
  std::string txn;
  int64_t since_us = kEarliest;  // Both inclusive.
  int64_t until_us = kLatest;

  bool Has(Operation op) const { return (ops >> static_cast<unsigned>(op) & 1U) != 0; }
  bool Accepts(const Record& record) const {
    return Has(record.op) && record.time_us >= since_us && record.time_us <= until_us &&
           (table.empty() || record.table == table) && (txn.empty() || record.txn == txn) &&
           (!key || !record.has_key() || record.Concerns(table, *key));
  }

  auto operator<=>(const Selection&) const = default;
};

// The ids between two, both left out, and the end to start from.
struct Range {
  int64_t after = 0;
  int64_t before = kLatest;
  bool newest_first = false;
};

struct RowState {
  std::string row;    // A JSON object. Empty if there was no such row.
  int64_t event = 0;  // The event that says so, if one does.
  std::string doubt;  // Why the row may have been otherwise. Empty if it is certain.
};

struct TableCounts {
  std::string table;
  std::array<int64_t, kOperationNames.size()> events{};
};

struct Statistics {
  struct Size {
    int64_t rows = 0;
    int64_t transactions = 0;
  };

  std::vector<TableCounts> tables;  // By name.
  std::vector<Size> sizes;          // By rows.
  int64_t last_id = 0;
  int64_t first_time_us = kLatest;
  int64_t last_time_us = kEarliest;

  int64_t Events() const;
  int64_t Transactions() const;
  // Rows per transaction, by nearest rank: 0 gives the least and 10 the most. Zero with none.
  int64_t Decile(int tenths) const;
  double MultiRowShare() const;
};

}  // namespace freshet::history
