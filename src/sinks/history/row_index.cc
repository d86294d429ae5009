#include "sinks/history/row_index.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace freshet::history {
namespace {

// A smaller move would dirty nearly as many pages.
constexpr int64_t kSmallestMove = 2048;

// Rewriting `recent_keys` costs more as it grows, and the moves out of it less. With full commits,
// the sum is least near this size.
int64_t RecentCapacity(const State& state) {
  return static_cast<int64_t>(64 *
                              std::sqrt(static_cast<double>(state.last_id - state.expired_id)));
}

void MoveSome(Connection& db, State& state, int64_t count) {
  int64_t last = kLatest;
  if (Rows rows = db.Query("SELECT hash FROM recent_keys WHERE hash >= ? ORDER BY hash "
                           "LIMIT 1 OFFSET ?",
                           state.sweep_hash, count);
      rows.Next()) {
    last = rows.Integer(0);
  }
  // The entries of expired events go now, while their pages are written anyway.
  if (state.expired_id > 0) {
    db.Run("DELETE FROM keys WHERE hash BETWEEN ? AND ? AND event <= ?", state.sweep_hash, last,
           state.expired_id);
  }
  db.Run("INSERT OR IGNORE INTO keys SELECT * FROM recent_keys WHERE hash BETWEEN ? AND ?",
         state.sweep_hash, last);
  const int64_t moved =
      db.Run("DELETE FROM recent_keys WHERE hash BETWEEN ? AND ?", state.sweep_hash, last);
  state.recent_keys -= moved;
  if (moved == 0 && state.sweep_hash == 0) state.recent_keys = 0;  // Someone else has emptied it.
  state.sweep_hash = last == kLatest ? 0 : last + 1;
}

}  // namespace

// 47 bits, which SQLite stores in six bytes.
int64_t HashOf(std::string_view table, std::string_view key) {
  return static_cast<int64_t>(((Hash(table) * 3) + Hash(key)) >> 17);
}

void IndexAdditions::Add(const Record& record) {
  if (!record.has_key()) return;
  entries_.emplace_back(HashOf(record.table, record.key), record.id);
  if (record.moved) entries_.emplace_back(HashOf(record.table, record.old_key), record.id);
}

void IndexAdditions::Write(Connection& db, State& state) {
  std::ranges::sort(entries_);
  for (const auto& [hash, event] : entries_) {
    state.recent_keys += db.Run("INSERT OR IGNORE INTO recent_keys VALUES (?, ?)", hash, event);
  }
  entries_.clear();
  const int64_t capacity = RecentCapacity(state);
  while (state.recent_keys >= capacity + kSmallestMove) {
    MoveSome(db, state, state.recent_keys - capacity);
  }
}

bool VisitRow(Connection& db, std::string_view table, std::string_view key, const Range& range,
              const Visitor& visit) {
  // Under one hash, every entry of `keys` is older than every entry of `recent_keys`.
  constexpr std::array kOldestFirst{
      "SELECT events.* FROM keys CROSS JOIN events ON id = event "
      "WHERE hash = ? AND event > ? AND event < ? ORDER BY event",
      "SELECT events.* FROM recent_keys CROSS JOIN events ON id = event "
      "WHERE hash = ? AND event > ? AND event < ? ORDER BY event"};
  constexpr std::array kNewestFirst{
      "SELECT events.* FROM recent_keys CROSS JOIN events ON id = event "
      "WHERE hash = ? AND event > ? AND event < ? ORDER BY event DESC",
      "SELECT events.* FROM keys CROSS JOIN events ON id = event "
      "WHERE hash = ? AND event > ? AND event < ? ORDER BY event DESC"};
  const int64_t hash = HashOf(table, key);
  for (const char* sql : range.newest_first ? kNewestFirst : kOldestFirst) {
    for (Rows rows = db.Query(sql, hash, range.after, range.before); rows.Next();) {
      const Record record = RecordOf(rows);
      if (record.Concerns(table, key) && !visit(record)) return false;
    }
  }
  return true;
}

void Unindex(Connection& db, State& state, std::string_view table, std::string_view key) {
  const int64_t hash = HashOf(table, key);
  db.Run("DELETE FROM keys WHERE hash = ? AND event NOT IN (SELECT id FROM events)", hash);
  state.recent_keys -= db.Run(
      "DELETE FROM recent_keys WHERE hash = ? AND event NOT IN (SELECT id FROM events)", hash);
}

}  // namespace freshet::history
