#include "sources/mysql/statement.h"

#include <fmt/core.h>

#include <utility>

#include "core/text.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

class Classifier {
 public:
  Classifier(std::string_view sql, std::string_view default_database, const Dialect& dialect)
      : tokens_(sql, dialect), from_start_(tokens_), default_database_(default_database) {}

  Statement Run() && {
    // MariaDB's SET STATEMENT variable = value FOR statement.
    while (tokens_.Accept("set")) {
      if (!tokens_.Accept("statement")) return {.kind = Kind::kDdl};  // A password or a role.
      if (!tokens_.SkipPast("for")) return {.kind = Kind::kUnknown};
    }
    result_.kind = Dispatch(tokens_.Take());
    if (result_.kind == Kind::kWrite) CollectDatabases();
    return std::move(result_);
  }

 private:
  using Kind = Statement::Kind;

  Kind Dispatch(const Token& verb) {
    if (verb.Is("begin")) return tokens_.done() ? Kind::kBegin : Kind::kUnknown;
    if (verb.Is("commit")) return Kind::kCommit;
    if (verb.Is("rollback")) return tokens_.SkipPast("to") ? RollbackTo() : Kind::kRollback;
    if (verb.Is("savepoint")) return Savepoint();
    if (verb.Is("xa")) return Xa();
    if (verb.Is("create")) return Create();
    if (verb.Is("alter")) return Alter();
    if (verb.Is("drop")) return Drop();
    if (verb.Is("rename")) return Rename();
    if (verb.IsAny({"truncate", "repair"})) return TruncateOrRepair(verb);
    if (verb.IsAny({"insert", "replace", "load"})) return Insert(verb);
    if (verb.Is("update")) return WriteToNamesBefore("set");
    if (verb.Is("delete")) return WriteToNamesBefore("where");
    if (verb.IsAny({"grant", "revoke"})) return Kind::kDdl;
    if (verb.Is("analyze")) return Analyze();
    if (verb.kind == Token::Kind::kEnd ||
        verb.IsAny({"optimize", "flush", "release", "install", "uninstall"})) {
      return Kind::kHarmless;
    }
    return Kind::kUnknown;
  }

  TableName TakeName() {
    tokens_.Accept(".");
    TableName name{std::string(default_database_), tokens_.Take().text};
    if (tokens_.Accept(".")) name.database = std::exchange(name.table, tokens_.Take().text);
    return name;
  }

  void TakeTable() { result_.tables.push_back(TakeName()); }

  void TakeTableList() {
    TakeTable();
    while (tokens_.SkipPast(",")) TakeTable();
  }

  // IF EXISTS or IF NOT EXISTS.
  bool AcceptCondition() { return tokens_.Accept("if") && tokens_.SkipPast("exists"); }

  Kind Savepoint() {
    result_.name = Lower(tokens_.Take().text);
    return Kind::kSavepoint;
  }

  Kind RollbackTo() {
    tokens_.Accept("savepoint");
    Savepoint();
    return Kind::kRollbackTo;
  }

  // The server spells the id X'global',X'branch',format.
  Kind Xa() {
    const Token verb = tokens_.Take();
    if (verb.IsAny({"start", "begin"})) return Kind::kBegin;
    if (!verb.IsAny({"commit", "rollback"})) return Kind::kHarmless;
    const auto take_part = [&] {
      tokens_.Accept("x");
      std::string part = FromHex(tokens_.Take().text);
      tokens_.Accept(",");
      return part;
    };
    const std::string global_id = take_part();
    const std::string branch = take_part();
    result_.name = XaName(global_id, branch, tokens_.Take().text);
    return verb.Is("commit") ? Kind::kXaCommit : Kind::kXaRollback;
  }

  // MariaDB's ANALYZE also runs a statement in order to time it.
  Kind Analyze() {
    tokens_.AcceptAny({"no_write_to_binlog", "local"});
    return tokens_.AcceptAny({"table", "tables"}) ? Kind::kHarmless : Kind::kUnknown;
  }

  Kind Create() {
    const bool replaces = tokens_.Accept("or") && tokens_.Accept("replace");
    result_.removes_code = replaces;
    if (tokens_.AcceptAny({"database", "schema"})) {
      if (replaces) result_.dropped_database = tokens_.Take().text;
      return Kind::kDdl;
    }
    const bool temporary = tokens_.Accept("temporary");
    if (!tokens_.AcceptAny({"table", "sequence"})) return Kind::kDdl;
    // This is logged even if the table was there. If it was not, the new one is empty.
    const bool conditional = AcceptCondition();
    const TableName table = TakeName();
    bool selects = false;
    while (!tokens_.done() && !selects) selects = tokens_.Take().Is("select");
    if (!temporary && (selects || !conditional)) result_.tables.push_back(table);
    result_.creates = selects && !temporary;
    if (selects) return Kind::kWrite;
    return temporary ? Kind::kHarmless : Kind::kDdl;
  }

  Kind Drop() {
    if (tokens_.Accept("temporary")) return Kind::kHarmless;
    result_.removes_code = !tokens_.peek().IsAny({"index", "user", "role"});
    if (tokens_.AcceptAny({"database", "schema"})) {
      AcceptCondition();
      result_.dropped_database = tokens_.Take().text;
    } else if (tokens_.AcceptAny({"table", "tables"})) {
      AcceptCondition();
      TakeTableList();
    }
    return Kind::kDdl;
  }

  Kind Rename() {
    if (!tokens_.AcceptAny({"table", "tables"})) return Kind::kDdl;
    result_.renames = result_.removes_code = true;
    AcceptCondition();
    for (bool more = true; more; more = tokens_.SkipPast(",")) {
      TakeTable();
      if (!tokens_.SkipPast("to")) return Kind::kUnknown;
      TakeTable();
    }
    return Kind::kDdl;
  }

  Kind TruncateOrRepair(const Token& verb) {
    result_.truncates = verb.Is("truncate");
    tokens_.AcceptAny({"table", "tables"});
    TakeTableList();
    return Kind::kDdl;
  }

  Kind Alter() {
    bool drops_rows = false;  // IGNORE deletes those that break a new constraint.
    while (tokens_.peek().IsAny({"online", "ignore"})) drops_rows |= tokens_.Take().Is("ignore");
    if (!tokens_.Accept("table")) {
      result_.removes_code = !tokens_.peek().IsAny({"user", "database", "schema"});
      return Kind::kDdl;
    }
    AcceptCondition();
    const TableName table = TakeName();
    if (tokens_.Accept("wait")) tokens_.Take();
    tokens_.Accept("nowait");
    bool changes_rows = drops_rows;
    while (!tokens_.done()) changes_rows |= AlterClauseChangesRows();
    if (changes_rows) result_.tables.push_back(table);
    return Kind::kDdl;
  }

  // Takes one clause of ALTER TABLE. Any that is not known to be harmless changes rows.
  bool AlterClauseChangesRows() {
    const Token verb = tokens_.Take();
    if (verb.IsAny({",", ";", "default", "force"})) return false;
    if (IsHarmlessOption(verb)) return false;
    if (verb.IsAny({"order", "analyze", "optimize", "check", "rebuild", "coalesce", "remove",
                    "partition"})) {
      while (!tokens_.done()) tokens_.Take();  // These come last, and may hold commas.
      return false;
    }
    if (verb.Is("rename") && !tokens_.peek().IsAny({"index", "key", "column"})) {
      tokens_.AcceptAny({"to", "as", "="});
      TakeTable();
      result_.renames = result_.removes_code = true;
      return true;
    }
    bool harmless = verb.IsAny({"alter", "enable", "disable", "with", "without"});
    if (verb.Is("add")) harmless = AddsNoColumn();
    // A dropped foreign key may have cascaded while the reader, being behind, did not know of it.
    if (verb.IsAny({"drop", "rename"})) harmless = tokens_.AcceptAny({"index", "key", "check"});
    return TakeRestOfClause(verb.Is("alter")) || !harmless;
  }

  bool AddsNoColumn() {
    if (tokens_.Accept("constraint")) {
      AcceptCondition();
      if (!tokens_.peek().IsAny({"unique", "foreign", "check", "primary"})) tokens_.Take();
    }
    if (tokens_.Accept("vector")) return tokens_.AcceptAny({"index", "key"});
    return tokens_.AcceptAny(
        {"index", "key", "unique", "fulltext", "spatial", "check", "foreign", "partition"});
  }

  // Returns whether it names another table or a cascading action, as EXCHANGE PARTITION and ADD
  // FOREIGN KEY do.
  bool TakeRestOfClause(bool may_set_default) {
    bool found = false;
    while (!tokens_.done() && (tokens_.depth() > 0 || !tokens_.peek().Is(","))) {
      const Token token = tokens_.Take();
      if (tokens_.depth() > 0) continue;
      if (token.Is("table")) TakeTable();
      found |= token.IsAny({"table", "cascade"}) || (token.Is("set") && !may_set_default);
    }
    return found;
  }

  // Takes the value too. Options need no commas between them.
  bool IsHarmlessOption(const Token& option) {
    const bool is_engine = option.Is("engine");
    if (!is_engine && !option.IsAny({"algorithm",         "lock",
                                     "comment",           "auto_increment",
                                     "character",         "charset",
                                     "collate",           "row_format",
                                     "key_block_size",    "stats_persistent",
                                     "stats_auto_recalc", "stats_sample_pages",
                                     "avg_row_length",    "max_rows",
                                     "min_rows",          "pack_keys",
                                     "checksum",          "delay_key_write",
                                     "compression",       "encryption",
                                     "encrypted",         "page_compressed",
                                     "tablespace",        "autoextend_size"})) {
      return false;
    }
    if (option.Is("character")) tokens_.Accept("set");
    tokens_.Accept("=");
    const std::string value = Lower(tokens_.Take().text);
    return !is_engine || value == "innodb";
  }

  Kind Insert(const Token& verb) {
    if (verb.Is("load") && !tokens_.SkipPast("table")) return Kind::kUnknown;
    while (tokens_.AcceptAny({"low_priority", "delayed", "high_priority", "ignore", "into"})) {
    }
    TakeTable();
    return Kind::kWrite;
  }

  // UPDATE and DELETE can write to any table that they join.
  Kind WriteToNamesBefore(std::string_view keyword) {
    bool after_dot = false;  // Where a keyword is a plain name, as in `t`.set.
    while (!tokens_.done() && (after_dot || tokens_.depth() > 0 || !tokens_.peek().Is(keyword))) {
      if (!tokens_.peek().is_name()) {
        after_dot = tokens_.Take().Is(".");
        continue;
      }
      after_dot = false;
      TakeTable();
      // In `FROM .t`, what looks like a database is a keyword.
      result_.tables.push_back({std::string(default_database_), result_.tables.back().table});
    }
    return Kind::kWrite;
  }

  void CollectDatabases() {
    result_.databases.emplace(default_database_);
    while (!from_start_.done()) {
      Token token = from_start_.Take();
      const bool is_number = token.text.find_first_not_of("0123456789") == std::string::npos;
      const bool is_name = token.is_name() && (token.kind != Token::Kind::kWord || !is_number);
      if (is_name && from_start_.peek().Is(".")) result_.databases.insert(std::move(token.text));
    }
  }

  Tokenizer tokens_;
  Tokenizer from_start_;
  std::string_view default_database_;
  Statement result_;
};

}  // namespace

Statement Classify(std::string_view sql, std::string_view default_database,
                   const Dialect& dialect) {
  return Classifier(sql, default_database, dialect).Run();
}

std::string XaName(std::string_view global_id, std::string_view branch, std::string_view format) {
  return fmt::format("{},{},{}", Hex(global_id), Hex(branch), format);
}

}  // namespace freshet::mysql
