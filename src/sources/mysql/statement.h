#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sources/mysql/detail.h"
#include "sources/mysql/tokenizer.h"

namespace freshet::mysql {

// What a logged SQL statement means for a reader.
struct Statement {
  enum class Kind : uint8_t {
    kHarmless,
    kBegin,
    kCommit,
    kRollback,
    kSavepoint,
    kRollbackTo,
    kXaCommit,
    kXaRollback,
    kDdl,      // May change the catalog, and the rows of `tables` and `dropped_database`.
    kWrite,    // Writes to `tables`, and to whatever their triggers and its functions write to.
    kUnknown,  // May have done anything.
  };

  Kind kind = Kind::kHarmless;
  std::string name;  // A savepoint in lower case, or an XA id as XaName() spells it.
  std::vector<TableName> tables;
  std::string dropped_database;
  // Of a write: every name in it that might be a database's, and the default database.
  std::set<std::string> databases;
  bool creates = false;       // A write that is DDL too: CREATE TABLE ... SELECT.
  bool truncates = false;     // It empties the first of `tables`.
  bool renames = false;       // `tables` now mean other tables than they did.
  bool removes_code = false;  // A trigger, view or function may be gone from where it was.
};

// Errs on the side of naming too many tables.
Statement Classify(std::string_view sql, std::string_view default_database, const Dialect& dialect);

std::string XaName(std::string_view global_id, std::string_view branch, std::string_view format);

}  // namespace freshet::mysql
