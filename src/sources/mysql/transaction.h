#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/batch.h"
#include "sources/mysql/followed_tables.h"
#include "sources/mysql/position.h"
#include "sources/mysql/row_decoder.h"
#include "sources/mysql/spool.h"

namespace freshet::mysql {

// What one transaction does to the followed tables. Rows stay undecoded until it has committed.
// One object serves transaction after transaction without allocating.
class Transaction {
 public:
  // `tables` must outlive this object.
  explicit Transaction(const FollowedTables& tables) : tables_(&tables) {}

  bool empty() const { return rows_.end() == 0 && resets_.empty(); }
  void Clear();

  // Tables to rebuild. A rollback keeps them: a statement may have written where none reaches.
  TableSet& resets() { return resets_; }

  void AddRows(const RowsHeader& header, std::string_view body);
  // Says why `table`, which is to be among the resets, is there.
  void NoteTruncate(const TableName& table, uint64_t offset);
  void SetSavepoint(const std::string& name) { savepoints_[name] = rows_.end(); }
  void RollBackTo(const std::string& savepoint);
  void RollBack() { Undo(0); }
  void Shelve() { rows_.Shelve(); }

  // Makes Deliver() give each change an origin.
  void Attribute(const Origin& commit, const Gtid& gtid, const Place& place);

  // Appends the changes, or as many as Batch allows and the rest in later calls. Returns whether
  // it has appended the last.
  bool Deliver(RowDecoder& decoder, Batch& batch);

 private:
  void ResetInPlaceOf(const RowsHeader& header);
  void Undo(uint64_t from);
  // Gives the changes from `first` on their origin, and their place in the event at `offset`.
  void Stamp(Batch& batch, size_t first, uint64_t offset);

  const FollowedTables* tables_;
  Spool rows_;
  uint64_t delivered_ = 0;  // An offset in `rows_`.
  TableSet resets_;
  std::map<std::string, uint64_t> savepoints_;
  std::optional<uint32_t> truncated_;

  std::optional<Origin> commit_;
  std::string id_;
  std::string file_;
  const Origin* origin_ = nullptr;  // The copy in the batch that is being filled.
  uint64_t event_offset_ = 0;
  uint32_t event_rows_ = 0;
};

}  // namespace freshet::mysql
