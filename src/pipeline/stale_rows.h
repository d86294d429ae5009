#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/ledger.h"

namespace freshet {

// Rows that have changed in a way that neither the log nor the sink can spell out. Each keeps its
// old value in the sink until it is read from the database. Marks are numbered as they are made.
class StaleRows {
 public:
  // Rows of one table, handed out to be read.
  struct Taken {
    uint32_t table = 0;
    std::vector<std::string> keys;
  };

  explicit StaleRows(Ledger& ledger) : ledger_(ledger) {}

  // Keys are packed. Past a limit, the table is rebuilt instead.
  void Mark(uint32_t table, std::string_view key);
  void Unmark(uint32_t table, std::string_view key);

  bool empty() const { return tables_.empty(); }
  bool Has(uint32_t table) const { return tables_.contains(table); }
  bool Has(uint32_t table, std::string_view key) const;

  uint64_t last_mark() const { return last_mark_; }
  // Whether every row that was marked up to `mark` has been read since.
  bool ReadUpTo(uint64_t mark) const;

  // The table with the oldest mark. There must be one.
  uint32_t OldestTable() const;
  // The oldest rows of `table`. They stay marked, and first in line, until Release().
  Taken Peek(uint32_t table, size_t most) const;
  // Ends the marks of rows that Peek() gave, and marks `again` anew.
  void Release(const Taken& taken, const std::vector<std::string>& again);

 private:
  struct Table {
    absl::flat_hash_map<std::string, uint64_t> marks;
    std::map<uint64_t, std::string> by_age;
  };

  Ledger& ledger_;
  std::map<uint32_t, Table> tables_;
  uint64_t last_mark_ = 0;
};

}  // namespace freshet
