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
// old value in the sink until it is read from the database. Marks are numbered as they are made,
// and a read ends only the marks that were made before it began. Keys are packed.
class StaleRows {
 public:
  explicit StaleRows(Ledger& ledger) : ledger_(ledger) {}

  // Past a limit, the table is rebuilt instead.
  void Mark(uint32_t table, std::string_view key);
  // The same for a row that has no links, so that cascades cannot find it.
  void MarkUnlinked(uint32_t table, std::string_view key);
  void Unmark(uint32_t table, std::string_view key);

  bool empty() const { return tables_.empty(); }
  bool Has(uint32_t table) const { return tables_.contains(table); }
  bool Has(uint32_t table, std::string_view key) const;
  bool MayHaveUnlinked(uint32_t table) const { return Has(table) && tables_.at(table).unlinked; }

  uint64_t last_mark() const { return last_mark_; }
  // Whether every row that was marked up to `mark` has been read since.
  bool ReadUpTo(uint64_t mark) const;

  // The table with the oldest mark. There must be one.
  uint32_t OldestTable() const;
  // The oldest rows of `table`, whose read begins now.
  std::vector<std::string> BeginRead(uint32_t table, size_t most);
  // The row has been written as it was read.
  void EndRead(uint32_t table, const std::string& key);

 private:
  struct Marks {
    uint64_t first = 0;
    uint64_t since_read = 0;  // The first since its read began.
    bool reading = false;
  };

  struct Table {
    absl::flat_hash_map<std::string, Marks> marks;
    std::map<uint64_t, std::string> by_age;
    bool unlinked = false;
  };

  Ledger& ledger_;
  std::map<uint32_t, Table> tables_;
  uint64_t last_mark_ = 0;
};

}  // namespace freshet
