#include "sinks/history/tallies.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "sinks/history/file.h"

namespace freshet::history {

void Tallies::Sum::Count(const Record& record, int change) {
  if (events == 0) first_event = record.id;
  events += change;
  last_event = record.id;
  min_time_us = std::min(min_time_us, record.time_us);
  max_time_us = std::max(max_time_us, record.time_us);
}

void Tallies::Count(const Record& record, int change) {
  const int64_t number = record.id / kZoneEvents;
  auto zone = zones_.find(std::tuple(number, record.table, record.op));
  if (zone == zones_.end()) {
    zone = zones_.try_emplace({number, std::string(record.table), record.op}).first;
  }
  zone->second.Count(record, change);

  if (record.txn.empty()) return;
  // The time tells apart transactions whose id has come round again.
  if (record.txn != txn_ || record.time_us != transaction_.min_time_us) {
    WriteTransaction();
    txn_ = record.txn;
  }
  transaction_.Count(record, change);
}

void Tallies::WriteTransaction() {
  const Sum sum = std::exchange(transaction_, {});
  if (sum.events == 0) return;
  const int64_t time_us = sum.min_time_us;
  if (sum.events > 0 && db_.Run("INSERT OR IGNORE INTO transactions VALUES (?, ?, ?, ?, ?)", txn_,
                                time_us, sum.events, sum.first_event, sum.last_event) == 1) {
    ++sizes_[sum.events];
    return;
  }
  const int64_t events = db_.Integer(
      "UPDATE transactions SET events = events + ?, first_event = min(first_event, ?), "
      "last_event = max(last_event, ?) WHERE txn = ? AND time_us = ? RETURNING events",
      sum.events, sum.first_event, sum.last_event, txn_, time_us);
  --sizes_[events - sum.events];
  if (events > 0) {
    ++sizes_[events];
  } else {
    db_.Run("DELETE FROM transactions WHERE txn = ? AND time_us = ?", txn_, time_us);
  }
}

void Tallies::Write() {
  WriteTransaction();
  for (const auto& [events, transactions] : std::exchange(sizes_, {})) {
    db_.Run(
        "INSERT INTO transaction_sizes VALUES (?1, ?2) "
        "ON CONFLICT DO UPDATE SET transactions = transactions + ?2",
        events, transactions);
    if (transactions > 0) continue;
    db_.Run("DELETE FROM transaction_sizes WHERE events = ? AND transactions <= 0", events);
  }
  for (const auto& [name, sum] : std::exchange(zones_, {})) {
    const auto& [zone, table, op] = name;
    db_.Run(
        "INSERT INTO zones VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET "
        "events = events + ?4, first_event = min(first_event, ?5), last_event = max(last_event, "
        "?6), "
        "min_time_us = min(min_time_us, ?7), max_time_us = max(max_time_us, ?8)",
        zone, table, static_cast<int64_t>(op), sum.events, sum.first_event, sum.last_event,
        sum.min_time_us, sum.max_time_us);
    if (sum.events < 0) db_.Run("DELETE FROM zones WHERE zone = ? AND events <= 0", zone);
  }
}

Statistics ReadStatistics(Connection& db, const std::string& table) {
  const State state = State::Read(db);
  Statistics statistics{.last_id = state.last_id};
  std::map<std::string, TableCounts, std::less<>> tables;
  // Summed here, because GROUP BY would sort every zone first.
  for (Rows rows = db.Query("SELECT table_name, op, events, min_time_us, max_time_us FROM zones "
                            "WHERE ?1 = '' OR table_name = ?1",
                            table);
       rows.Next();) {
    auto counts = tables.find(rows.Text(0));
    if (counts == tables.end()) counts = tables.try_emplace(std::string(rows.Text(0))).first;
    counts->second.events.at(rows.Integer(1)) += rows.Integer(2);
    statistics.first_time_us = std::min(statistics.first_time_us, rows.Integer(3));
    statistics.last_time_us = std::max(statistics.last_time_us, rows.Integer(4));
  }
  statistics.first_time_us = std::max(statistics.first_time_us, state.expired_us);
  for (const auto& [name, counts] : tables) statistics.tables.push_back({name, counts.events});
  for (Rows rows = db.Query("SELECT * FROM transaction_sizes ORDER BY events"); rows.Next();) {
    statistics.sizes.push_back({rows.Integer(0), rows.Integer(1)});
  }
  return statistics;
}

int64_t Statistics::Events() const {
  int64_t sum = 0;
  for (const TableCounts& table : tables) {
    sum = std::accumulate(table.events.begin(), table.events.end(), sum);
  }
  return sum;
}

int64_t Statistics::Transactions() const {
  int64_t sum = 0;
  for (const Size& size : sizes) sum += size.transactions;
  return sum;
}

int64_t Statistics::Decile(int tenths) const {
  int64_t rank = ((Transactions() * tenths) + 9) / 10;
  for (const Size& size : sizes) {
    rank -= size.transactions;
    if (rank <= 0) return size.rows;
  }
  return 0;
}

double Statistics::MultiRowShare() const {
  if (sizes.empty()) return 0;
  const int64_t single = sizes.front().rows == 1 ? sizes.front().transactions : 0;
  return static_cast<double>(Transactions() - single) / static_cast<double>(Transactions());
}

}  // namespace freshet::history
