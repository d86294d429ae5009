#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/batch.h"
#include "sources/mysql/followed_tables.h"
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
  void SetSavepoint(const std::string& name) { savepoints_[name] = rows_.end(); }
  void RollBackTo(const std::string& savepoint);
  void RollBack() { Undo(0); }
  void Shelve() { rows_.Shelve(); }

  // Appends the changes, or as many as Batch allows and the rest in later calls. Returns whether
  // it has appended the last.
  bool Deliver(RowDecoder& decoder, Batch& batch);

 private:
  void ResetInPlaceOf(const RowsHeader& header);
  void Undo(uint64_t from);

  const FollowedTables* tables_;
  Spool rows_;
  uint64_t delivered_ = 0;  // An offset in `rows_`.
  TableSet resets_;
  std::map<std::string, uint64_t> savepoints_;
};

}  // namespace freshet::mysql
