#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/writer.h"
#include "gateway/writes/row_write.h"
#include "gateway/writes/text_map.h"

namespace freshet::gateway {

// Turns writes into multi-row statements. It locks the rows, works out each write's outcome in
// memory, and then deletes, updates and inserts, each by the key of a row that it has seen. So no
// write lands on a row that the database merely finds equal. For one thread.
class RowStore {
 public:
  enum class Pace : uint8_t {
    kOneByOne,  // Statements follow the order of the writes exactly.
    kEachSeen,  // Rows share statements, but constraints and triggers see every write to a row.
    kMerged,    // The writes to a row become one.
  };

  // Thrown when it guessed wrongly whether rows exist. Roll back and call again.
  struct Misjudged {};

  // Runs in the caller's transaction. The outcomes last until the next call. A failure at another
  // pace than kOneByOne may be due to the order that it chose.
  void Apply(Writer& writer, std::span<RowWrite* const> writes, Pace pace);

  // Makes the next call lock its rows before it writes them.
  void ForgetGuesses() { guesses_.clear(); }

 private:
  static constexpr uint32_t kEnd = UINT32_MAX;

  enum class Guess : uint8_t { kNone, kAllExist, kAllNew };

  // The writes to one row, as a list through `links_`.
  struct Chain {
    uint32_t next = 0;
    uint32_t last = 0;
    Row stored = nullptr;
  };

  // Writes that name the rows of one table by the same columns.
  struct Group {
    const Scope* scope = nullptr;
    absl::flat_hash_map<std::string_view, uint32_t> by_row_id;
    std::vector<Chain> chains;
    size_t unfinished = 0;
  };

  size_t Gather(size_t begin, size_t end);
  void RunRound(Group& group);
  Guess GuessFor(const Group& group) const;
  void LockRows(Group& group, std::span<const Row> keys);
  void Advance(Chain& chain);
  void Record(const RowWrite& last, Row stored, Cell* changes);
  void Write(const TableSchema& table, Guess guess);
  void VerifyInserts(const Group& group);

  Writer* writer_ = nullptr;
  std::span<RowWrite* const> writes_;
  Pace pace_ = Pace::kOneByOne;
  RowSet rows_;
  std::vector<uint32_t> links_;
  std::vector<Group> groups_;

  // What one round has come to.
  std::vector<Row> deletes_;
  std::map<ColumnIds, std::vector<RowUpdate>> updates_;
  std::map<ColumnIds, std::vector<Row>> inserts_;
  std::vector<const RowWrite*> inserted_;
  ColumnIds changed_;

  // By table, what the last round found.
  TextMap<Guess> guesses_;
  // By table, the columns in which a large value has been seen.
  TextMap<ColumnIds> bulky_;
};

}  // namespace freshet::gateway
