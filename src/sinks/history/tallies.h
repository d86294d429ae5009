#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "sinks/history/record.h"
#include "sinks/history/sqlite.h"

namespace freshet::history {

// Events are summed up by table and operation in zones of this many ids. The sums are the
// statistics, and tell a search which zones to skip.
inline constexpr int64_t kZoneEvents = 4096;

// Keeps `zones`, `transactions` and `transaction_sizes` true to `events`, within one transaction.
class Tallies {
 public:
  explicit Tallies(Connection& db) : db_(db) {}

  // `change` is 1 for an event that is added, and -1 for one that is removed. In the order of ids,
  // and all alike between two calls of Write().
  void Count(const Record& record, int change);
  void Write();

 private:
  struct Sum {
    int64_t events = 0;
    int64_t first_event = 0;
    int64_t last_event = 0;
    int64_t min_time_us = kLatest;
    int64_t max_time_us = kEarliest;

    void Count(const Record& record, int change);
  };

  void WriteTransaction();

  Connection& db_;
  std::map<std::tuple<int64_t, std::string, Operation>, Sum, std::less<>> zones_;
  std::map<int64_t, int64_t> sizes_;
  std::string txn_;  // Being counted in `transaction_`.
  Sum transaction_;
};

// Of one table's operations, or with no name of all. Transactions count whole.
Statistics ReadStatistics(Connection& db, const std::string& table);

}  // namespace freshet::history
