#include "sources/postgres/writer.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "core/text.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/prepared_writes.h"
#include "sources/postgres/relation.h"
#include "sources/postgres/rows.h"
#include "sources/postgres/values.h"
#include "sources/postgres/write_text.h"

namespace freshet::postgres {
namespace {

// Triggers and defaults need the user's search path. The timeouts free the locks of a Freshet that
// has hung or is cut off.
constexpr const char* kWriterSettings = R"(
  SET search_path TO DEFAULT; SET synchronous_commit TO DEFAULT;
  SET idle_in_transaction_session_timeout = '3s'; SET tcp_user_timeout = '3s';
  SELECT pg_catalog.quote_ident(current_user), pg_catalog.quote_ident(pg_catalog.current_schema()))";

// A commit is as durable as the server's own setting makes it, but never asynchronous. A trigger
// can change that setting, so it is made last, once the deferred ones have run. The commit then
// flushes the log past itself, unless it wrote nothing.
constexpr const char* kCommitSql = R"(
  SET CONSTRAINTS ALL IMMEDIATE; SET synchronous_commit TO DEFAULT;
  SELECT pg_catalog.pg_current_xact_id_if_assigned(),
    CASE WHEN pg_catalog.current_setting('synchronous_commit') OPERATOR(pg_catalog.=) 'off'
    THEN pg_catalog.set_config('synchronous_commit', 'on', true) END;
  COMMIT; SELECT pg_catalog.pg_current_wal_flush_lsn(), pg_catalog.pg_current_snapshot())";

constexpr const char* kDomainBaseSql = R"(
  WITH RECURSIVE base(oid, size, depth) AS (
    SELECT $1::oid, -1, 0
    UNION ALL SELECT typbasetype, greatest(size, typtypmod), depth + 1
    FROM base JOIN pg_catalog.pg_type USING (oid) WHERE typtype = 'd')
  SELECT pg_catalog.format_type(oid, size) FROM base ORDER BY depth DESC LIMIT 1)";

// The sequences that the defaults of a table draw on, and that this user may not.
constexpr const char* kDeniedSequencesSql = R"(
  SELECT s.oid::regclass FROM pg_catalog.pg_attrdef a
  JOIN pg_catalog.pg_depend d ON d.classid = 'pg_catalog.pg_attrdef'::regclass AND d.objid = a.oid
  JOIN pg_catalog.pg_class s ON s.oid = d.refobjid
  WHERE a.adrelid = $1::regclass AND
    CASE WHEN s.relkind = 'S' THEN NOT pg_catalog.has_sequence_privilege(s.oid, 'USAGE, UPDATE') END)";

// Rows on their way into a statement, as the table `v`. Each column is one array of text, so that
// the server has one constant to parse and plan for, however many rows there are.
class Values {
 public:
  explicit Values(const Connection& connection) : connection_(connection) {}

  // Returns the SQL for the column. Its type has no length, so that it is the assignment, and not a
  // cast, that meets a value that is too long.
  template <typename Rows, typename RowOf>
  std::string Add(const TableSchema& table, uint32_t id, const Rows& rows, const RowOf& row_of) {
    std::string array = "{";
    for (const auto& row : rows) {
      AppendElement(table.columns[id].kind, row_of(row)[id], array);
      array += ',';
    }
    array.back() = '}';
    if (!connection_.AppendLiteral(array, literals_.emplace_back()))
      throw Misfit(table.columns[id]);
    return fmt::format("v.c{}::{}", literals_.size(), AttributeOf(table, id).sql_base_type);
  }

  // The condition that pairs each of `rows` with the rows of `t` that have its `columns`.
  template <typename Rows, typename RowOf>
  std::string Match(const TableSchema& table, const ColumnIds& columns, const Rows& rows,
                    const RowOf& row_of) {
    std::vector<std::string> matches;
    for (const uint32_t id : columns) {
      const Attribute& attribute = AttributeOf(table, id);
      matches.push_back(
          Comparison(attribute, Operand(attribute), "=", Add(table, id, rows, row_of)));
    }
    return Join(matches, " AND ");
  }

  // Returns the SQL for each row's place among them, from 0.
  std::string Number(size_t rows) {
    std::string& array = literals_.emplace_back("'{0");
    for (size_t i = 1; i < rows; ++i) array += "," + std::to_string(i);
    array += "}'";
    return fmt::format("v.c{}", literals_.size());
  }

  enum class Form : uint8_t { kParameters, kLiterals };

  std::string From(Form form = Form::kParameters) const {
    std::vector<std::string> terms;
    for (size_t n = 1; n <= literals_.size(); ++n) {
      terms.push_back(
          fmt::format("pg_catalog.unnest({}::pg_catalog.text[]) c{}",
                      form == Form::kLiterals ? literals_[n - 1] : "$" + std::to_string(n), n));
    }
    return fmt::format("(SELECT {}) v", Join(terms, ","));
  }

  const std::vector<std::string>& literals() const { return literals_; }

 private:
  const Connection& connection_;
  std::vector<std::string> literals_;
};

class PostgresWriter final : public Writer {
 public:
  explicit PostgresWriter(std::shared_ptr<SharedState> shared)
      : shared_(std::move(shared)),
        primary_(shared_->hosts.FindPrimary()),
        connection_(primary_.endpoint()),
        server_(ReadServerIdentity(connection_)) {
    const std::vector<Result> results = connection_.Script(kWriterSettings);
    Fields names = results.back()[0];
    sql_user_ = names.Text();
    sql_schema_ = names.Text();
  }

  // It goes out with the first statement.
  void Begin(bool patient) override {
    primary_.Require();
    opening_ = patient ? "BEGIN;" : "BEGIN; SET LOCAL lock_timeout = '10ms';";
    opening_ += prepared_.Opening(Clock::now());
  }

  void Commit() override {
    if (!std::exchange(opening_, {}).empty()) return;
    shared_->own_commits.Record(server_, [this] {
      const std::vector<Result> results = RunAll(kCommitSql);
      const bool wrote = !results.at(2)[0].View().empty();
      Fields after = results.back()[0];
      const Lsn flushed = ParseLsn(after.View());
      Commits::Receipt receipt{std::nullopt, Snapshot(after.View())};
      // At the end of a page it may be inside another's record, where no reader can stop.
      if (wrote && flushed % kWalPageBytes != 0) receipt.end = flushed;
      return receipt;
    });
  }

  void Rollback() override {
    prepared_.Doubt();
    if (std::exchange(opening_, {}).empty()) Run("ROLLBACK");
  }

  void Lock(const TableSchema& table, const ColumnIds& columns, std::span<const Row> keys,
            const ColumnIds& wanted, RowSet& out) override {
    Values values(connection_);
    const std::string match = values.Match(table, columns, keys, std::identity());
    // Not prepared, since that would fail once a column has changed its type.
    const Result result = Run(fmt::format("SELECT {} FROM {} t, {} WHERE {} FOR NO KEY UPDATE OF t",
                                          NameList(table, wanted, "t."), NameOf(table),
                                          values.From(Values::Form::kLiterals), match));
    for (int number = 0; number < result.size(); ++number) {
      Cell* const row = out.arena.Make<Cell>(table.columns.size());
      Fields fields = result[number];
      for (int at = 0; const uint32_t id : wanted) {
        const std::string_view text = fields.View();
        row[id] = PQgetisnull(result.get(), number, at++) != 0
                      ? Cell::Null()
                      : DecodeValue(text, table.columns[id].kind == ValueKind::kBinary, out.arena);
      }
      out.rows.push_back(row);
    }
  }

  void Insert(const TableSchema& table, const ColumnIds& columns,
              std::span<const Row> rows) override {
    Values values(connection_);
    std::vector<std::string> terms;
    for (const uint32_t id : columns) {
      RequireFit(table, id, rows, std::identity());
      terms.push_back(values.Add(table, id, rows, std::identity()));
    }
    Run(prepared_.Call(fmt::format("INSERT INTO {} ({}) SELECT {} FROM {}", NameOf(table),
                                   NameList(table, columns, ""), Join(terms, ","), values.From()),
                       values.literals()));
  }

  size_t Update(const TableSchema& table, const ColumnIds& columns,
                std::span<const RowUpdate> rows) override {
    const auto new_row = std::mem_fn(&RowUpdate::values);
    Values values(connection_);
    std::vector<std::string> assignments;
    for (const uint32_t id : columns) {
      RequireFit(table, id, rows, new_row);
      assignments.push_back(NameList(table, {id}, "") + "=" + values.Add(table, id, rows, new_row));
    }
    const std::string match = values.Match(table, table.key, rows, std::mem_fn(&RowUpdate::key));
    const bool tests =
        std::ranges::any_of(rows, [](const RowUpdate& row) { return row.nulls != nullptr; });
    std::string sql = tests ? NullTests(table, columns, rows) + ";" : "";
    sql += prepared_.Call(fmt::format("UPDATE {} t SET {} FROM {} WHERE {}", NameOf(table),
                                      Join(assignments, ","), values.From(), match),
                          values.literals());
    const std::vector<Result> results = RunAll(sql);
    const size_t found =
        ParseNumber<size_t>(PQcmdTuples(const_cast<PGresult*>(results.back().get()))).value_or(0);
    if (!tests) return found;
    const Result& tested = *std::ranges::find_if(
        results, [](const Result& result) { return PQnfields(result.get()) > 0; });
    for (Fields fields : tested.rows()) {
      Cell* const nulls = rows[fields.Number<size_t>()].nulls;
      for (const uint32_t id : columns) {
        if (fields.Char() == '1' && nulls != nullptr) nulls[id] = Cell::Null();
      }
    }
    return std::min<size_t>(found, tested.size());
  }

  void Delete(const TableSchema& table, std::span<const Row> rows) override {
    Values values(connection_);
    const std::string match = values.Match(table, table.key, rows, std::identity());
    Run(prepared_.Call(
        fmt::format("DELETE FROM {} t USING {} WHERE {}", NameOf(table), values.From(), match),
        values.literals()));
  }

  bool RefusesDuplicates(const TableSchema& table) const override {
    return !DetailOf(table).keys_collide;
  }

  std::vector<Error> CheckWritable(const TableSchema& table, const ColumnIds& columns,
                                   bool deletes) override {
    const std::string& name = NameOf(table);
    std::vector<std::string> missing;
    for (const std::string privilege : {"SELECT", "INSERT", "UPDATE"}) {
      const auto granted = [&](uint32_t id) {
        return Holds("has_column_privilege($1, $2, $3)", {name, table.columns[id].name, privilege});
      };
      if (!std::ranges::all_of(columns, granted)) missing.push_back(privilege);
    }
    if (deletes && !Holds("has_table_privilege($1, 'DELETE')", {name})) {
      missing.emplace_back("DELETE");
    }
    std::vector<Error> problems;
    if (!missing.empty())
      problems.push_back(Denial("write " + table.name, Join(missing, ", "), name));
    const Result sequences = connection_.Query(kDeniedSequencesSql, {name});
    for (Fields row : sequences.rows()) {
      problems.push_back(
          Denial("number new rows of " + table.name, "USAGE", "SEQUENCE " + row.Text()));
    }
    return problems;
  }

  std::vector<Error> CheckOwn(const OwnTable& own) override {
    if (Exists(own)) return CheckWritable(Describe(own), {0}, true);
    if (Holds("has_schema_privilege(pg_catalog.current_schema(), 'CREATE')", {})) return {};
    return {Denial("make the table " + own.name, "CREATE", "SCHEMA " + sql_schema_)};
  }

  TableSchema Describe(const OwnTable& own) override {
    Relation relation{.name = own.name, .sql_name = sql_schema_ + "." + QuoteName(own.name)};
    for (const Column& column : own.columns) {
      std::string type = column.kind == ValueKind::kInteger ? "bigint" : "text";
      if (column.kind == ValueKind::kBinary) type = "bytea";
      relation.attributes.push_back({.name = column.name,
                                     .kind = column.kind,
                                     .sql_type = type,
                                     .sql_base_type = type,
                                     .sql_operator_schema = "pg_catalog"});
    }
    return {.name = own.name,
            .columns = own.columns,
            .key = {0},
            .detail = TableDetail{.root = std::make_shared<Relation>(std::move(relation))}};
  }

  bool Exists(const OwnTable& own) override {
    return Holds("to_regclass($1) IS NOT NULL", {NameOf(Describe(own))});
  }

  void Create(const OwnTable& own) override {
    const TableSchema table = Describe(own);
    std::vector<std::string> terms;
    for (const Attribute& attribute : DetailOf(table).root->attributes) {
      terms.push_back(fmt::format("{} {} {}", QuoteName(attribute.name), attribute.sql_type,
                                  terms.empty() ? R"(COLLATE "C" PRIMARY KEY)" : "NOT NULL"));
    }
    // IF NOT EXISTS fails if another session is making the table too.
    Run(fmt::format(
        "SELECT pg_catalog.pg_advisory_xact_lock({}); CREATE TABLE IF NOT EXISTS {} ({})",
        static_cast<int64_t>(Hash(own.name)), NameOf(table), Join(terms, ", ")));
  }

  void Drop(const OwnTable& own) override { Run("DROP TABLE IF EXISTS " + NameOf(Describe(own))); }

 private:
  static const std::string& NameOf(const TableSchema& table) {
    return DetailOf(table).root->sql_name;
  }

  static std::string NameList(const TableSchema& table, const ColumnIds& columns,
                              const std::string& prefix) {
    std::vector<std::string> names;
    for (const uint32_t id : columns) names.push_back(prefix + QuoteName(table.columns[id].name));
    return Join(names, ",");
  }

  // Locks the rows, and gives the number of each and a 1 for each of `columns` that is NULL. IS
  // NULL would also hold of a composite of NULLs.
  std::string NullTests(const TableSchema& table, const ColumnIds& columns,
                        std::span<const RowUpdate> rows) {
    Values values(connection_);
    std::string list = values.Number(rows.size());
    for (const uint32_t id : columns)
      list += ",pg_catalog.num_nulls(" + NameList(table, {id}, "t.") + ")";
    const std::string match = values.Match(table, table.key, rows, std::mem_fn(&RowUpdate::key));
    return prepared_.Call(fmt::format("SELECT {} FROM {} t, {} WHERE {} FOR NO KEY UPDATE OF t",
                                      list, NameOf(table), values.From(), match),
                          values.literals());
  }

  template <typename Rows, typename RowOf>
  void RequireFit(const TableSchema& table, uint32_t id, const Rows& rows, const RowOf& row_of) {
    const Precision precision(TypeUnder(AttributeOf(table, id)));
    for (const auto& row : rows) {
      const Cell cell = row_of(row)[id];
      if (cell.has_value() && !precision.Keeps(cell.text())) throw Misfit(table.columns[id]);
    }
  }

  const std::string& TypeUnder(const Attribute& attribute) {
    if (!attribute.is_domain) return attribute.sql_type;
    std::string& base = domain_bases_[attribute.type];
    if (base.empty()) {
      base = connection_.Query(kDomainBaseSql, {std::to_string(attribute.type)})[0].Text();
    }
    return base;
  }

  bool Holds(std::string_view call, const std::vector<std::string>& parameters) {
    return connection_.Query(fmt::format("SELECT pg_catalog.{}", call), parameters)[0].Bool();
  }

  Error Denial(const std::string& what, std::string_view privileges, std::string_view on) const {
    return {ErrorKind::kConfig, "the user may not " + what,
            fmt::format("GRANT {} ON {} TO {};", privileges, on, sql_user_)};
  }

  Result Run(const std::string& sql) { return std::move(RunAll(sql).back()); }

  std::vector<Result> RunAll(const std::string& sql) {
    try {
      return connection_.Script(std::exchange(opening_, {}) + sql);
    } catch (const Error& error) {
      throw WriteError(connection_.state(), connection_.message(), error);
    }
  }

  std::shared_ptr<SharedState> shared_;
  Primary primary_;
  Connection connection_;
  std::string server_;
  std::string sql_user_;
  std::string sql_schema_;
  std::string opening_;
  PreparedWrites prepared_;
  std::map<uint32_t, std::string> domain_bases_;
};

}  // namespace

std::unique_ptr<Writer> OpenPostgresWriter(std::shared_ptr<SharedState> shared) {
  return std::make_unique<PostgresWriter>(std::move(shared));
}

}  // namespace freshet::postgres
