#include "sources/mysql/information_schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/text.h"
#include "sources/mysql/column_type.h"
#include "sources/mysql/tokenizer.h"

namespace freshet::mysql {
namespace {

Cascade::Action ActionNamed(const std::string& rule) {
  const std::string name = Lower(rule);
  if (name == "cascade") return Cascade::Action::kCascade;
  return name == "set null" ? Cascade::Action::kSetNull : Cascade::Action::kNone;
}

class FactsReader {
 public:
  FactsReader(Connection& connection, const std::string& database)
      : connection_(&connection), database_(database) {}

  DatabaseFacts Run() && {
    ReadTables();
    ReadColumns();
    ReadIndexes();
    ReadForeignKeys();
    for (auto& [name, table] : tables_) {
      try {
        ReadHiddenRules({database_, name}, table);
        if (connection_->flavor() == Flavor::kMariadb) MarkJsonColumns({database_, name}, table);
      } catch (const Error& error) {
        // The table has just changed, which the log will tell, or cannot be read, which Check will.
        if (error.kind() != ErrorKind::kSchemaChanged && error.kind() != ErrorKind::kConfig) throw;
      }
    }
    return std::move(tables_);
  }

 private:
  // `sql` has a {} for the database's name.
  std::vector<TextRow> Query(std::string_view sql) {
    std::vector<TextRow> rows =
        connection_->Query(fmt::format(fmt::runtime(sql), TextLiteral(database_)));
    if (!connection_->HasWarnings()) return rows;
    // A table that was locked is left out with only a warning, and must not pass for dropped.
    for (const TextRow& warning : connection_->Query("SHOW WARNINGS")) {
      const Error error =
          connection_->Failure(ParseNumber<uint32_t>(warning.at(1)).value_or(0), warning.at(2));
      if (error.kind() == ErrorKind::kBusy) throw Error(error);
    }
    return rows;
  }

  // Each row starts with the name of its table.
  void ForEachRow(std::string_view sql, const std::function<void(TableFacts&, TextRow&)>& take) {
    for (TextRow& row : Query(sql)) {
      if (const auto found = tables_.find(row.at(0)); found != tables_.end()) {
        take(found->second, row);
      }
    }
  }

  void ReadTables() {
    for (const TextRow& row :
         Query("SELECT table_name, table_type, engine, table_rows FROM information_schema.tables "
               "WHERE table_schema = {} AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')")) {
      tables_[row.at(0)] = {.engine = row.at(2),
                            .versioned = row.at(1) == "SYSTEM VERSIONED",
                            .estimated_rows = ParseNumber<uint64_t>(row.at(3)).value_or(0)};
    }
  }

  void ReadColumns() {
    ForEachRow(
        "SELECT table_name, column_name, data_type, column_type, character_set_name, "
        "collation_name, extra, is_nullable, COALESCE(datetime_precision, numeric_scale), "
        "generation_expression, column_key, column_default IS NULL, column_default, privileges "
        "FROM information_schema.columns WHERE table_schema = {} ORDER BY ordinal_position",
        [&](TableFacts& table, TextRow& row) {
          Column& column = table.columns.emplace_back(
              MakeColumn({row.at(1), row.at(2), row.at(3), row.at(4), row.at(5), row.at(6),
                          row.at(7) == "YES", ParseNumber<uint8_t>(row.at(8)).value_or(0)}));
          if (column.generated) table.expressions[row.at(1)] = row.at(9);
          if (row.at(11) == "0" && row.at(6).find("GENERATED") == std::string::npos) {
            column.default_value = ConstantDefault(column, row.at(12), connection_->flavor());
          }
          // MariaDB spells out a default of NULL.
          column.computed_default =
              row.at(11) == "0" && row.at(12) != "NULL" && !column.default_value;
          table.readable &= row.at(13).find("select") != std::string::npos;
          if (row.at(10) == "PRI") table.promoted.push_back(row.at(1));
        });
  }

  void ReadIndexes() {
    ForEachRow(
        "SELECT table_name, index_name, column_name, collation, sub_part, non_unique, "
        "index_type = 'BTREE' /*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */ "
        "FROM information_schema.statistics WHERE table_schema = {} ORDER BY seq_in_index",
        [](TableFacts& table, TextRow& row) {
          if (row.at(6) == "1") table.indexes[row.at(1)].push_back(row.at(2));
          if (row.at(5) != "0") return;
          UniqueIndex& index = table.unique_indexes[row.at(1)];
          index.columns.push_back(row.at(2));
          index.descends.push_back(row.at(3) == "D");
          index.has_prefix |= !row.at(4).empty();
        });
  }

  void ReadForeignKeys() {
    ForEachRow(
        "SELECT table_name, constraint_name, column_name, referenced_table_schema, "
        "referenced_table_name, referenced_column_name FROM information_schema.key_column_usage "
        "WHERE table_schema = {} AND referenced_table_name IS NOT NULL ORDER BY ordinal_position",
        [](TableFacts& table, TextRow& row) {
          ForeignKey& key = table.foreign_keys[row.at(1)];
          key.parent = {row.at(3), row.at(4)};
          key.cascade.columns.push_back(row.at(2));
          key.cascade.parent_columns.push_back(row.at(5));
        });
    ForEachRow(
        "SELECT table_name, constraint_name, delete_rule, update_rule "
        "FROM information_schema.referential_constraints WHERE constraint_schema = {}",
        [](TableFacts& table, TextRow& row) {
          const auto key = table.foreign_keys.find(row.at(1));
          if (key == table.foreign_keys.end()) return;
          key->second.cascade.on_delete = ActionNamed(row.at(2));
          key->second.cascade.on_update = ActionNamed(row.at(3));
          key->second.has_rules = true;
        });
  }

  // MariaDB lists no rules for an account that may only SELECT.
  void ReadHiddenRules(const TableName& name, TableFacts& table) {
    if (std::ranges::all_of(table.foreign_keys, [](auto& key) { return key.second.has_rules; })) {
      return;
    }
    ParseForeignKeyRules(connection_->Query("SHOW CREATE TABLE " + QuoteName(name)).at(0).at(1),
                         table.foreign_keys);
  }

  void MarkJsonColumns(const TableName& name, TableFacts& table) {
    std::vector<Column*> candidates;
    std::vector<std::string> names;
    for (Column& column : table.columns) {
      if (!column.sql_type.starts_with("longtext")) continue;
      candidates.push_back(&column);
      names.push_back(QuoteName(column.name));
    }
    if (candidates.empty()) return;
    const Result result = connection_->Stream(
        fmt::format("SELECT {} FROM {} LIMIT 0", Join(names, ", "), QuoteName(name)));
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (result.IsMarkedJson(i)) candidates[i]->kind = ValueKind::kJson;
    }
  }

  Connection* connection_;
  std::string database_;
  DatabaseFacts tables_;
};

}  // namespace

DatabaseFacts ReadDatabaseFacts(Connection& connection, const std::string& database) {
  return FactsReader(connection, database).Run();
}

void ParseForeignKeyRules(std::string_view definition, std::map<std::string, ForeignKey>& keys) {
  ForeignKey* key = nullptr;
  for (Tokenizer tokens(definition, {}); !tokens.done();) {
    const Token token = tokens.Take();
    if (tokens.depth() != 1) continue;
    if (token.Is(",")) {
      key = nullptr;
    } else if (token.Is("constraint")) {
      const auto found = keys.find(tokens.Take().text);
      if (found == keys.end() || !tokens.Accept("foreign")) continue;
      key = &found->second;
      key->has_rules = true;
    } else if (key != nullptr && token.Is("on")) {
      Cascade::Action& action =
          tokens.Take().Is("delete") ? key->cascade.on_delete : key->cascade.on_update;
      action = ActionNamed(tokens.Accept("set") ? "set " + tokens.Take().text : tokens.Take().text);
    }
  }
}

}  // namespace freshet::mysql
