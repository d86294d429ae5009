#include "sources/mysql/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/text.h"
#include "sources/mysql/check.h"
#include "sources/mysql/information_schema.h"

namespace freshet::mysql {
namespace {

Error TableProblem(const TableSchema& table, std::string_view cause, std::string cure) {
  return {ErrorKind::kConfig, fmt::format("table {} {}", table.name, cause), std::move(cure)};
}

// The spelling that the table has for a column, which a foreign key need not use.
std::string SpellingIn(const TableFacts& table, const std::string& column) {
  const auto found = std::ranges::find_if(
      table.columns, [&](const Column& other) { return Lower(other.name) == Lower(column); });
  return found == table.columns.end() ? column : found->name;
}

std::string PeriodEndOf(const TableFacts& facts) {
  for (const auto& [column, expression] : facts.expressions) {
    if (expression == "ROW END") return column;
  }
  return facts.versioned ? "row_end" : "";
}

// Takes the primary key if there is one, else the index that the server uses in its place, which
// is all that a minimal row image holds.
void ChooseKey(const TableFacts& facts, TableSchema& table, TableDetail& detail) {
  int best_rank = 0;
  for (const auto& [name, index] : facts.unique_indexes) {
    ColumnIds ids;
    std::vector<bool> descends;
    bool whole = true;
    for (size_t i = 0; i < index.columns.size(); ++i) {
      // All current rows of a versioned table have the same end.
      if (facts.versioned && index.columns[i] == detail.period_end) continue;
      const std::optional<uint32_t> id = table.FindColumn(index.columns[i]);
      whole = whole && id.has_value();
      ids.push_back(id.value_or(0));
      descends.push_back(index.descends[i]);
    }
    if (!whole || ids.empty()) continue;
    table.unique_indexes.push_back(ids);
    if (std::ranges::any_of(ids, [&](uint32_t id) { return table.columns[id].nullable; })) continue;
    const bool promoted = std::ranges::is_permutation(index.columns, facts.promoted);
    const int rank = 1 + (promoted ? 1 : 0) + (name == "PRIMARY" ? 2 : 0);
    if (rank <= best_rank) continue;
    best_rank = rank;
    table.key = ids;
    detail.key_descends = descends;
    detail.key_is_primary = name == "PRIMARY";
    detail.prefix_index = index.has_prefix && facts.indexes.contains(name) ? name : "";
  }
  std::erase(table.unique_indexes, table.key);
}

std::string FingerprintOf(const TableFacts& facts, const TableSchema& table) {
  std::string text = facts.versioned ? "versioned\n" : "";
  for (const Column& column : table.columns) {
    const auto expression = facts.expressions.find(column.name);
    text += fmt::format("{} {} {} {} {} {}\n", QuoteName(column.name), column.sql_type,
                        column.detail.has_value() ? DetailOf(column).charset : "",
                        static_cast<int>(column.kind), column.hidden,
                        expression == facts.expressions.end() ? "" : expression->second);
  }
  for (const uint32_t id : table.key) text += fmt::format("key {}\n", id);
  // A copy that was under way cannot go on in another order.
  for (const bool descends : DetailOf(table).key_descends) text += descends ? 'D' : 'A';
  return HashHex(text);
}

std::optional<Error> FindProblem(const TableFacts& facts, const TableSchema& table) {
  static constexpr std::array<std::string_view, 6> kLoggedEngines{"innodb", "myisam",  "aria",
                                                                  "memory", "rocksdb", "archive"};
  const TableDetail& detail = DetailOf(table);
  const std::string alter = "ALTER TABLE " + QuoteName(detail.name);
  if (std::ranges::count(kLoggedEngines, Lower(facts.engine)) == 0) {
    return TableProblem(table,
                        fmt::format("has the engine {}, whose rows can differ from what is logged",
                                    facts.engine.empty() ? "(unknown)" : facts.engine),
                        alter + " ENGINE = InnoDB;");
  }
  for (const Column& column : table.columns) {
    if (!column.detail.has_value()) {
      return TableProblem(
          table, fmt::format("has column {} of the unknown type {}", column.name, column.sql_type),
          "change the column's type, or leave the table out");
    }
    if (column.name == detail.period_end && DetailOf(column).type != Type::kTimestamp) {
      return TableProblem(table, "is versioned by transaction id, so its rows are never logged",
                          "version it by TIMESTAMP(6) columns, or leave the table out");
    }
  }
  if (!table.key.empty()) return std::nullopt;
  return TableProblem(table, "has no primary key, nor a unique index on NOT NULL columns",
                      alter + " ADD PRIMARY KEY (...);");
}

class CatalogBuilder {
 public:
  explicit CatalogBuilder(Connection& connection)
      : connection_(&connection), home_(connection.QueryValue("SELECT DATABASE()")) {
    for (const TextRow& row :
         connection.Query("SHOW GLOBAL VARIABLES WHERE Variable_name IN "
                          "('innodb_native_foreign_keys', 'binlog_row_image')")) {
      if (row.at(0) == "binlog_row_image") {
        row_image_ = row.at(1);
      } else {
        logs_cascades_ = row.at(1) == "OFF";
      }
    }
  }

  Catalog Run() && {
    Catalog catalog;
    std::set<TableName> foreign_parents;
    for (const auto& [table, facts] : FactsOf(home_)) {
      if (table.starts_with("freshet_")) continue;
      catalog.push_back(Describe({home_, table}, facts));
      for (const TableName& ancestor : DetailOf(catalog.back()).ancestors) {
        if (ancestor.database != home_ && !logs_cascades_) foreign_parents.insert(ancestor);
      }
    }
    for (const TableName& name : foreign_parents) {
      if (const TableFacts* facts = Find(name)) catalog.push_back(Describe(name, *facts));
    }
    return catalog;
  }

 private:
  const DatabaseFacts& FactsOf(const std::string& database) {
    if (!databases_.contains(database)) {
      databases_.emplace(database, ReadDatabaseFacts(*connection_, database));
    }
    return databases_.at(database);
  }

  const TableFacts* Find(const TableName& name) {
    const DatabaseFacts& tables = FactsOf(name.database);
    const auto found = tables.find(name.table);
    return found == tables.end() ? nullptr : &found->second;
  }

  std::string ConfigName(const TableName& name) const {
    return name.database == home_ ? name.table : name.database + "." + name.table;
  }

  TableSchema Describe(const TableName& name, const TableFacts& facts) {
    TableSchema table{.name = ConfigName(name),
                      .in_default_schema = name.database == home_,
                      .schema_name = name.database,
                      .bare_name = name.table,
                      .columns = facts.columns,
                      .estimated_rows = facts.estimated_rows};
    TableDetail detail{.name = name,
                       .period_end = PeriodEndOf(facts),
                       .transactional = Lower(facts.engine) == "innodb",
                       .readable = facts.readable,
                       .indexes = facts.indexes,
                       .ancestors = AncestorsOf(facts)};
    for (const Column& column : table.columns) {
      detail.column_names.push_back(column.name);
      if (column.sql_type.ends_with("/* mariadb-5.3 */")) {
        detail.legacy_time_scales[column.name] = DetailOf(column).scale;
      }
    }
    ChooseKey(facts, table, detail);
    table.detail = std::move(detail);
    table.fingerprint = FingerprintOf(facts, table);
    table.problem = FindProblem(facts, table);
    if (!logs_cascades_) AddCascades(facts, table);
    if (!row_image_.starts_with("FULL")) {
      table.lacks_old_values.emplace(
          ErrorKind::kConfig,
          fmt::format("binlog_row_image is {}, so the log lacks old values", row_image_),
          SettingCure(connection_->flavor(), "binlog_row_image", "FULL"));
    }
    return table;
  }

  std::vector<TableName> AncestorsOf(const TableFacts& table) {
    std::set<TableName> ancestors;
    for (std::vector<const TableFacts*> pending{&table}; !pending.empty();) {
      const TableFacts* const child = pending.back();
      pending.pop_back();
      if (child == nullptr) continue;
      for (const auto& [name, key] : child->foreign_keys) {
        if (key.acts() && ancestors.insert(key.parent).second) pending.push_back(Find(key.parent));
      }
    }
    return {ancestors.begin(), ancestors.end()};
  }

  void AddCascades(const TableFacts& facts, TableSchema& table) {
    for (const auto& [name, key] : facts.foreign_keys) {
      if (!key.has_rules) {
        table.problem = TableProblem(table, "has a foreign key whose rules the account cannot read",
                                     SelectGrant(*connection_, DetailOf(table).name));
      }
      if (!key.acts()) continue;
      const TableFacts* const parent = Find(key.parent);
      if (parent == nullptr) {
        CheckAbsentParent(key.parent, table);
        continue;
      }
      Cascade& cascade = table.cascades.emplace_back(key.cascade);
      cascade.parent = ConfigName(key.parent);
      for (std::string& column : cascade.columns) column = SpellingIn(facts, column);
      for (std::string& column : cascade.parent_columns) column = SpellingIn(*parent, column);
    }
  }

  // A parent that was dropped cascades nothing. One that is only hidden from the account does.
  void CheckAbsentParent(const TableName& parent, TableSchema& table) {
    try {
      connection_->Query(fmt::format("SELECT 1 FROM {} LIMIT 0", QuoteName(parent)));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnavailable) throw;
      if (error.kind() != ErrorKind::kConfig || connection_->last_error() == kUnknownDatabase) {
        return;
      }
      table.problem =
          TableProblem(table,
                       fmt::format("changes by cascade from {}, which the account may not read",
                                   ConfigName(parent)),
                       SelectGrant(*connection_, parent));
    }
  }

  static constexpr uint32_t kUnknownDatabase = 1049;

  Connection* connection_;
  std::string home_;
  std::string row_image_;
  bool logs_cascades_ = false;  // As MySQL does from 9.6, unless told otherwise.
  std::map<std::string, DatabaseFacts> databases_;
};

}  // namespace

Catalog ReadServerCatalog(Connection& connection) {
  Catalog catalog = CatalogBuilder(connection).Run();
  // The queries share no snapshot, so DDL between two of them can make a table seem unusable.
  const bool doubtful = std::ranges::any_of(
      catalog, [](const TableSchema& table) { return table.problem.has_value(); });
  if (!doubtful) return catalog;
  Catalog again = CatalogBuilder(connection).Run();
  for (TableSchema& table : again) {
    if (!table.problem) continue;
    const auto earlier = std::ranges::find(catalog, table.name, &TableSchema::name);
    if (earlier != catalog.end() && !earlier->problem) table = std::move(*earlier);
  }
  return again;
}

}  // namespace freshet::mysql
