#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/schema.h"
#include "sources/mysql/connection.h"

namespace freshet::mysql {

struct UniqueIndex {
  std::vector<std::string> columns;  // An empty name stands for an expression.
  std::vector<bool> descends;
  bool has_prefix = false;
};

struct ForeignKey {
  TableName parent;
  Cascade cascade;  // Without the parent's name.
  bool has_rules = false;

  bool acts() const {
    return cascade.on_delete != Cascade::Action::kNone ||
           cascade.on_update != Cascade::Action::kNone;
  }
};

// A base table as the server describes it.
struct TableFacts {
  std::string engine;
  bool versioned = false;
  uint64_t estimated_rows = 0;
  bool readable = true;  // As in TableDetail.
  std::vector<Column> columns;
  std::map<std::string, std::string> expressions;  // Of generated columns.
  std::vector<std::string> promoted;               // The columns that the server takes as its key.
  std::map<std::string, UniqueIndex> unique_indexes;
  std::map<std::string, std::vector<std::string>> indexes;  // As in TableDetail.
  std::map<std::string, ForeignKey> foreign_keys;
};

using DatabaseFacts = std::map<std::string, TableFacts>;

// Takes five queries; on MariaDB also one for each table that has LONGTEXT columns, or foreign
// keys whose rules the account is not shown.
DatabaseFacts ReadDatabaseFacts(Connection& connection, const std::string& database);

// Fills in the rules of `keys` from the text of SHOW CREATE TABLE.
void ParseForeignKeyRules(std::string_view definition, std::map<std::string, ForeignKey>& keys);

}  // namespace freshet::mysql
