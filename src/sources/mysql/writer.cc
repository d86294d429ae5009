#include "sources/mysql/writer.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>

#include "core/text.h"
#include "sources/mysql/check.h"
#include "sources/mysql/column_type.h"
#include "sources/mysql/connection.h"
#include "sources/mysql/server_state.h"
#include "sources/mysql/table_reader.h"
#include "sources/mysql/write_text.h"

namespace freshet::mysql {
namespace {

constexpr size_t kStatementBytes = size_t{256} << 10;
// The server walks a CASE from its start for each row.
constexpr size_t kRowsPerCase = 32;
constexpr size_t kRowsPerDelete = 500;

// Of the server's own modes, only those that decide which dates are valid are kept. The timeouts
// that follow free the locks of a Freshet that has hung or is cut off, long before the application
// gives up on them. An idle connection that they end is made again.
constexpr std::string_view kWriterSettings =
    "SET autocommit = 0, sql_notes = 1, max_seeks_for_key = 1, "
    "sql_mode = CONCAT_WS(',', 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ERROR_FOR_DIVISION_BY_ZERO'"
    ", IF(FIND_IN_SET('NO_ZERO_DATE', @@global.sql_mode), 'NO_ZERO_DATE', NULL)"
    ", IF(FIND_IN_SET('NO_ZERO_IN_DATE', @@global.sql_mode), 'NO_ZERO_IN_DATE', NULL)), ";

std::string NameList(const TableSchema& table, const ColumnIds& columns) {
  std::vector<std::string> names;
  for (const uint32_t id : columns) names.push_back(QuoteName(table.columns[id].name));
  return Join(names, ",");
}

size_t TextBytes(Row row, const ColumnIds& columns) {
  size_t bytes = 0;
  for (const uint32_t id : columns) bytes += row[id].text().size();
  return bytes;
}

// The row's key as a value, if it is one column, or else as a condition.
std::string KeyTerm(const TableSchema& table, Row row) {
  std::string term;
  for (const uint32_t id : table.key) {
    if (!term.empty()) term += " AND ";
    if (table.key.size() > 1) term += QuoteName(table.columns[id].name) + "=";
    AppendCompared(table.columns[id], row[id].text(), term);
  }
  return term;
}

std::string WhereKeys(const TableSchema& table, std::span<const std::string> terms) {
  if (table.key.size() > 1) return " WHERE " + Join(terms, " OR ");
  return fmt::format(" WHERE {} IN ({})", NameList(table, table.key), Join(terms, ","));
}

std::string OwnType(const Column& column, bool is_key) {
  if (is_key) return "varbinary(100)";
  return column.kind == ValueKind::kInteger ? "bigint" : "longblob";
}

Error WithoutTransactions(const TableSchema& table) {
  return {ErrorKind::kConfig,
          fmt::format("{} has no transactions, so a write to it could fail halfway", table.name),
          fmt::format("ALTER TABLE {} ENGINE=InnoDB;", QuoteName(DetailOf(table).name))};
}

// A statement that writes. If any rows are `tested`, a SELECT precedes it, which gives the number
// of each and whether its `columns` are NULL.
struct WriteStep {
  std::span<const RowUpdate> tested;
  std::span<const uint32_t> columns;
};

class MysqlWriter final : public Writer {
 public:
  MysqlWriter(const Primary& primary, std::shared_ptr<Commits> own)
      : database_(primary.endpoint().database),
        primary_(primary),
        own_(std::move(own)),
        connection_(primary.endpoint()),
        server_(ReadServerIdentity(connection_)),
        reader_(connection_) {
    connection_.AllowScripts();
    const bool mariadb = connection_.flavor() == Flavor::kMariadb;
    connection_.Query(fmt::format(
        "{0}{1} = {2}, net_read_timeout = {2}, net_write_timeout = {2}", kWriterSettings,
        mariadb ? "idle_transaction_timeout" : "wait_timeout", Lease::kLife.count()));
    max_packet_bytes_ =
        ParseNumber<size_t>(connection_.QueryValue("SELECT @@max_allowed_packet")).value_or(0);
  }

  // read_only does not stop an account with SUPER.
  void Begin(bool patient) override {
    RequirePrimary(primary_, connection_);
    patient_ = patient;
  }
  void Commit() override {
    Explained([this] { own_->Record(server_, [this] { return CommitWithReceipt(connection_); }); });
  }
  void Rollback() override { Run("ROLLBACK"); }

  void Lock(const TableSchema& table, const ColumnIds& columns, std::span<const Row> keys,
            const ColumnIds& wanted, RowSet& out) override {
    std::vector<bool> keep(table.columns.size());
    for (const uint32_t id : wanted) keep[id] = true;
    const TableSchema narrow = table.Narrow(keep);
    ColumnIds narrow_columns;
    for (const uint32_t id : columns) {
      narrow_columns.push_back(narrow.FindColumn(table.columns[id].name).value());
    }
    std::vector<Key> values;
    values.reserve(keys.size());
    for (const Row key : keys) values.push_back(KeyOf(key, columns));
    const size_t first = out.rows.size();
    Explained([&] { reader_.Lookup(narrow, narrow_columns, values, out, locking()); });
    for (Row& row : std::span(out.rows).subspan(first)) {
      Cell* const wide = out.arena.Make<Cell>(keep.size());
      for (size_t id = 0, at = 0; id < keep.size(); ++id) {
        if (keep[id]) wide[id] = row[at++];
      }
      row = wide;
    }
  }

  void Insert(const TableSchema& table, const ColumnIds& columns,
              std::span<const Row> rows) override {
    const std::string head =
        fmt::format("INSERT INTO {} ({}) VALUES ", Writable(table), NameList(table, columns));
    for (size_t next = 0; next < rows.size();) {
      for (sql_ = head; next < rows.size() && sql_.size() < kStatementBytes; ++next) {
        sql_ += '(';
        for (const uint32_t id : columns) {
          AppendAssigned(table.columns[id], rows[next][id], sql_);
          sql_ += ',';
        }
        sql_.back() = ')';
        sql_ += ',';
      }
      sql_.pop_back();
      Store(sql_, {WriteStep()});
    }
  }

  // Not an upsert, which would need every NOT NULL column, would fire the triggers of an insert,
  // and could land on another row through another unique index.
  size_t Update(const TableSchema& table, const ColumnIds& columns,
                std::span<const RowUpdate> rows) override {
    // An assignment sees those before it, so a CASE on a key that changes would go astray.
    const bool moves = std::ranges::find_first_of(columns, table.key) != columns.end();
    size_t found = 0;
    std::string script;
    std::vector<WriteStep> steps;
    while (!rows.empty()) {
      const size_t most = std::min(rows.size(), moves ? 1 : kRowsPerCase);
      size_t count = 0;
      for (size_t bytes = 0; count < most && bytes < kStatementBytes; ++count) {
        bytes += TextBytes(rows[count].values, columns);
      }
      const WriteStep step = ComposeUpdate(table, columns, rows.first(count));
      if (!steps.empty() &&
          script.size() + sql_.size() > std::min(kStatementBytes, max_packet_bytes_ / 2)) {
        found += Store(std::exchange(script, {}), std::exchange(steps, {}));
      }
      script.append(steps.empty() ? "" : ";SHOW WARNINGS;").append(sql_);
      steps.push_back(step);
      rows = rows.subspan(count);
    }
    return steps.empty() ? 0 : found + Store(script, steps);
  }

  void Delete(const TableSchema& table, std::span<const Row> rows) override {
    std::vector<std::string> terms;
    for (size_t i = 0; i < rows.size(); ++i) {
      terms.push_back(KeyTerm(table, rows[i]));
      if (terms.size() < kRowsPerDelete && i + 1 < rows.size()) continue;
      Run("DELETE FROM " + Writable(table) + WhereKeys(table, terms));
      terms.clear();
    }
  }

  bool RefusesDuplicates(const TableSchema& /*table*/) const override { return true; }

  std::vector<Error> CheckWritable(const TableSchema& table, const ColumnIds& columns,
                                   bool deletes) override {
    if (!DetailOf(table).transactional) return {WithoutTransactions(table)};
    return CheckPrivileges(table, Probes(table, columns, deletes));
  }

  std::vector<Error> CheckOwn(const OwnTable& own) override {
    const TableSchema table = Describe(own);
    std::vector<Probe> probes = Probes(table, table.key, true);
    const std::string name = QuoteName(DetailOf(table).name);
    probes.push_back({"SELECT", "SELECT 1 FROM " + name});
    if (!Exists(own)) probes.push_back({"CREATE", Definition(table)});
    std::vector<Error> problems = CheckPrivileges(table, probes);
    for (Error& problem : problems) {
      problem = Error(problem.kind(), problem.cause(),
                      Grant(connection_, "CREATE, DROP, SELECT, INSERT, UPDATE, DELETE", name));
    }
    return problems;
  }

  TableSchema Describe(const OwnTable& own) override {
    TableSchema table{.name = own.name, .key = {0}};
    for (const Column& column : own.columns) {
      const std::string type = OwnType(column, table.columns.empty());
      table.columns.push_back(MakeColumn(
          {.name = column.name, .data_type = type.substr(0, type.find('(')), .column_type = type}));
    }
    table.detail =
        TableDetail{.name = {database_, own.name}, .key_is_primary = true, .key_descends = {false}};
    return table;
  }

  bool Exists(const OwnTable& own) override {
    const bool exists = !connection_
                             .Query(fmt::format("SELECT 1 FROM information_schema.TABLES WHERE "
                                                "TABLE_SCHEMA = DATABASE() AND TABLE_NAME = {}",
                                                TextLiteral(own.name)))
                             .empty();
    Rollback();
    return exists;
  }

  void Create(const OwnTable& own) override { Run(Definition(Describe(own))); }

  void Drop(const OwnTable& own) override {
    Run("DROP TABLE IF EXISTS " + QuoteName(TableName{database_, own.name}));
  }

 private:
  struct Probe {
    std::string privilege;
    std::string sql;
  };

  static std::string Writable(const TableSchema& table) {
    if (!DetailOf(table).transactional) throw WithoutTransactions(table);
    return QuoteName(DetailOf(table).name);
  }

  static std::string Definition(const TableSchema& table) {
    std::string sql = fmt::format("CREATE TABLE IF NOT EXISTS {} (", Writable(table));
    for (const Column& column : table.columns) {
      sql += fmt::format("{} {} NOT NULL, ", QuoteName(column.name), column.sql_type);
    }
    return sql + fmt::format("PRIMARY KEY ({})) ENGINE=InnoDB", NameList(table, table.key));
  }

  static std::vector<Probe> Probes(const TableSchema& table, const ColumnIds& columns,
                                   bool deletes) {
    const std::string name = Writable(table);
    std::vector<std::string> assignments;
    for (const uint32_t id : columns) assignments.push_back(NameList(table, {id}) + "=NULL");
    const std::string list = Join(assignments, ",");
    std::vector<Probe> probes = {{"INSERT", fmt::format("INSERT INTO {} SET {}", name, list)},
                                 {"UPDATE", fmt::format("UPDATE {} SET {}", name, list)}};
    if (deletes) probes.push_back({"DELETE", "DELETE FROM " + name});
    return probes;
  }

  // The server checks a statement's privileges when it is prepared, and it is never run.
  std::vector<Error> CheckPrivileges(const TableSchema& table, std::span<const Probe> probes) {
    std::vector<std::string> missing;
    for (const Probe& probe : probes) {
      try {
        connection_.Query("SET @probe = " + TextLiteral(probe.sql));
        connection_.Query("PREPARE probe FROM @probe");
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kUnavailable) throw;
        if (error.kind() == ErrorKind::kConfig) missing.push_back(probe.privilege);
      }
    }
    Rollback();
    if (missing.empty()) return {};
    return {Error(ErrorKind::kConfig, fmt::format("the account may not write {}", table.name),
                  Grant(connection_, Join(missing, ", "), QuoteName(DetailOf(table).name)))};
  }

  std::string_view locking() const { return patient_ ? " FOR UPDATE" : " FOR UPDATE NOWAIT"; }

  // Sets `sql_`.
  WriteStep ComposeUpdate(const TableSchema& table, const ColumnIds& columns,
                          std::span<const RowUpdate> rows) {
    std::vector<std::string> terms;
    terms.reserve(rows.size());
    for (const RowUpdate& row : rows) terms.push_back(KeyTerm(table, row.key));
    const std::string target =
        Writable(table) + (DetailOf(table).key_is_primary ? " FORCE INDEX (PRIMARY)" : "");
    const std::string where = WhereKeys(table, terms);
    const auto append_case = [&](const auto& append_result) {
      sql_.append("CASE ").append(table.key.size() == 1 ? NameList(table, table.key) : "");
      for (size_t i = 0; i < rows.size(); ++i) {
        sql_.append(" WHEN ").append(terms[i]).append(" THEN ");
        append_result(i);
      }
      sql_ += " END";
    };
    WriteStep step;
    sql_.clear();
    if (std::ranges::any_of(rows, [](const RowUpdate& row) { return row.nulls != nullptr; })) {
      step = {rows, columns};
      sql_ = "SELECT ";
      append_case([&](size_t i) { sql_ += std::to_string(i); });
      for (const uint32_t id : columns) sql_ += "," + NameList(table, {id}) + "<=>NULL";
      sql_ += fmt::format(" FROM {}{}{};", target, where, locking());
    }
    sql_ += fmt::format("UPDATE {} SET ", target);
    for (const uint32_t id : columns) {
      const Column& column = table.columns[id];
      const Cell first = rows[0].values[id];
      sql_.append(QuoteName(column.name)).append("=");
      if (std::ranges::all_of(rows,
                              [&](const RowUpdate& row) { return row.values[id] == first; })) {
        AppendAssigned(column, first, sql_);
      } else {
        append_case([&](size_t i) { AppendAssigned(column, rows[i].values[id], sql_); });
      }
      sql_ += ',';
    }
    sql_.pop_back();
    sql_ += where;
    return step;
  }

  // Runs `script`, which has SHOW WARNINGS between its steps, and returns how many rows they
  // matched. Even in strict mode, some values are cut with only a note.
  size_t Store(std::string_view script, const std::vector<WriteStep>& steps) {
    if (script.size() + 16 > max_packet_bytes_) {
      throw Error(ErrorKind::kRejected, "the write is larger than max_allowed_packet",
                  "raise max_allowed_packet in the database");
    }
    size_t matched = 0;
    std::vector<TextRow> warnings;
    const auto warn = [&](const std::vector<TextRow>& more) {
      warnings.insert(warnings.end(), more.begin(), more.end());
    };
    Explained([&] {
      for (const WriteStep& step : steps) {
        const bool first = &step == steps.data();
        if (!first) warn(RowsOf(connection_.NextResult()));
        const size_t locked =
            TakeNulls(step, first ? connection_.Stream(script) : connection_.NextResult());
        if (step.tested.empty()) {
          matched += connection_.MatchedRows();
        } else {
          connection_.NextResult();
          matched += std::min(locked, connection_.MatchedRows());
        }
      }
      if (connection_.HasWarnings()) warn(connection_.Query("SHOW WARNINGS"));
    });
    for (const TextRow& warning : warnings) {
      const uint32_t number = ParseNumber<uint32_t>(warning.at(1)).value_or(0);
      if (number == WARN_DATA_TRUNCATED || number == ER_TRUNCATED_WRONG_VALUE ||
          number == ER_INVALID_CHARACTER_STRING) {
        throw WriteError(number, warning.at(2), connection_.Failure(number, warning.at(2)));
      }
    }
    return matched;
  }

  // Returns how many rows `result` has.
  static size_t TakeNulls(const WriteStep& step, Result result) {
    size_t count = 0;
    for (; result.Next(); ++count) {
      Cell* const nulls = step.tested[ParseNumber<size_t>(result[0].text()).value_or(0)].nulls;
      for (size_t i = 0; nulls != nullptr && i < step.columns.size(); ++i) {
        if (result[i + 1].text() == "1") nulls[step.columns[i]] = Cell::Null();
      }
    }
    return count;
  }

  void Run(std::string_view sql) {
    Explained([&] { connection_.Stream(sql); });
  }

  template <typename Calls>
  void Explained(const Calls& calls) {
    try {
      calls();
    } catch (const Error& error) {
      throw WriteError(connection_.last_error(), connection_.last_message(), error);
    }
  }

  std::string database_;
  Primary primary_;
  std::shared_ptr<Commits> own_;
  Connection connection_;
  std::string server_;
  TableReader reader_;
  size_t max_packet_bytes_ = 0;
  bool patient_ = true;
  std::string sql_;
};

}  // namespace

std::unique_ptr<Writer> OpenMysqlWriter(const Primary& primary, std::shared_ptr<Commits> own) {
  return std::make_unique<MysqlWriter>(primary, std::move(own));
}

}  // namespace freshet::mysql
