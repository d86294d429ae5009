// Clients for the write benchmarks. Each mode writes the whole rows FIRST to LAST of `orders` once,
// with values that differ from one VERSION to the next, and prints the seconds that it took. All
// that can be is encoded before the clock starts.
//
//   write_load hset FIRST LAST VERSION PORT CLIENTS DEPTH [COMMAND]
//     HSET orders:<id>, and at the end COMMAND.
//   write_load both FIRST LAST VERSION PORT CLIENTS LOGIN
//     A prepared upsert, and then HSET.
//   write_load upsert FIRST LAST VERSION ROWS_PER_STATEMENT LOGIN
//     Multi-row upserts on one connection.
//
// LOGIN is: postgres|mysql PORT DATABASE USER PASSWORD

#include <atomic>
#include <functional>
#include <span>

#include "client.h"
#include "crowd.h"
#include "database.h"

namespace load {
namespace {

const Words kColumns = {"id",    "customer_id", "status", "email",
                        "total", "quantity",    "note",   "created_at"};

Words MakeRow(long id, long version) {
  const long n = id + version;
  return {std::to_string(id),
          std::to_string(n * 37 % 100000),
          n % 2 == 0 ? "paid" : "pending",
          "customer" + std::to_string(n) + "@example.com",
          std::to_string(n * 131 % 1000) + "." + std::to_string(10 + (n % 90)),
          std::to_string((n % 9) + 1),
          "Leave the parcel at the side door " + std::to_string(n % 97),
          "2025-01-01 00:00:" + std::to_string(10 + (n % 50))};
}

std::string Hset(const Words& row) {
  Words words = {"HSET", "orders:" + row[0]};
  for (size_t i = 0; i < row.size(); ++i) words.insert(words.end(), {kColumns[i], row[i]});
  return Encode(words);
}

class Sql {
 public:
  explicit Sql(std::span<const std::string> login) {
    if (login[0] == "postgres") {
      postgres_ = OpenPostgres(login.subspan(1));
    } else {
      mysql_ = OpenMysql(login.subspan(1));
    }
  }

  std::string Upsert(const std::string& tuples) const {
    std::string sql =
        "INSERT INTO orders VALUES " + tuples +
        (postgres_ ? " ON CONFLICT (id) DO UPDATE SET " : " ON DUPLICATE KEY UPDATE ");
    for (const std::string& name : std::span(kColumns).subspan(1)) {
      sql.append(name).append(postgres_ ? "=excluded." : "=VALUES(");
      sql.append(name).append(postgres_ ? "," : "),");
    }
    sql.pop_back();
    return sql;
  }

  void Run(const std::string& sql) {
    if (postgres_) return Check(PQexec(postgres_, sql.c_str()));
    const bool failed = mysql_real_query(mysql_, sql.data(), sql.size()) != 0;
    Require(!failed, mysql_error(mysql_));
  }

  void Prepare() {
    if (postgres_) {
      return Check(
          PQprepare(postgres_, "", Upsert("($1,$2,$3,$4,$5,$6,$7,$8)").c_str(), 0, nullptr));
    }
    const std::string sql = Upsert("(?,?,?,?,?,?,?,?)");
    statement_ = mysql_stmt_init(mysql_);
    Require(mysql_stmt_prepare(statement_, sql.data(), sql.size()) == 0, "cannot prepare");
  }

  void Execute(Words& row) {
    std::array<const char*, 8> values{};
    std::array<MYSQL_BIND, 8> binds{};
    for (size_t i = 0; i < row.size(); ++i) {
      values[i] = row[i].c_str();
      binds[i].buffer_type = MYSQL_TYPE_STRING;
      binds[i].buffer = row[i].data();
      binds[i].buffer_length = row[i].size();
    }
    if (postgres_)
      return Check(PQexecPrepared(postgres_, "", 8, values.data(), nullptr, nullptr, 0));
    const bool failed =
        mysql_stmt_bind_param(statement_, binds.data()) || mysql_stmt_execute(statement_);
    Require(!failed, mysql_stmt_error(statement_));
  }

 private:
  void Check(PGresult* result) {
    Require(PQresultStatus(result) == PGRES_COMMAND_OK, PQerrorMessage(postgres_));
    PQclear(result);
  }

  PGconn* postgres_ = nullptr;
  MYSQL* mysql_ = nullptr;
  MYSQL_STMT* statement_ = nullptr;
};

double HsetAll(std::vector<Words>& rows, const Words& args) {
  const size_t depth = std::stoul(args[2]);
  std::vector<std::pair<std::string, int>> batches((rows.size() + depth - 1) / depth);
  for (size_t i = 0; i < rows.size(); ++i) {
    batches[i / depth].first += Hset(rows[i]);
    ++batches[i / depth].second;
  }
  Crowd clients(std::stoi(args[0]), std::stoi(args[1]));
  std::vector<int> awaited(clients.size());
  for (uint32_t client = 0; client < clients.size(); ++client) clients[client].Call({"PING"});
  size_t next = 0;
  const auto ask = [&](uint32_t client) {
    if (next == batches.size()) return;
    clients[client].Send(batches[next].first);
    awaited[client] = batches[next++].second;
  };

  const Clock::time_point start = Clock::now();
  for (uint32_t client = 0; client < awaited.size(); ++client) ask(client);
  for (size_t answered = 0; answered < rows.size();) {
    clients.Turn([&](uint32_t client) {
      const int replies = clients[client].Receive().first;
      answered += replies;
      awaited[client] -= replies;
      if (awaited[client] == 0) ask(client);
    });
  }
  if (args.size() > 3) clients[0].Call({args[3]});
  return SecondsSince(start);
}

double WriteBoth(std::vector<Words>& rows, const Words& args) {
  Words commands;
  for (const Words& row : rows) commands.push_back(Hset(row));
  std::atomic<size_t> next = 0;
  return RunThreads(std::stoi(args[1]), [&](const auto& await_start) {
    Connection cache(std::stoi(args[0]));
    Sql sql{std::span(args).last(5)};
    sql.Prepare();
    await_start();
    for (size_t at = next++; at < rows.size(); at = next++) {
      sql.Execute(rows[at]);
      cache.Send(commands[at]);
      while (cache.Receive().first == 0) continue;
    }
  });
}

double UpsertAll(std::vector<Words>& rows, const Words& args) {
  const size_t size = std::stoul(args[0]);
  Sql sql{std::span(args).last(5)};
  Words statements((rows.size() + size - 1) / size);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::string& tuples = statements[i / size];
    tuples += (tuples.empty() ? "(" : ",(") + rows[i][0];
    for (const std::string& value : std::span(rows[i]).subspan(1)) {
      const bool integer = value.find_first_not_of("0123456789") == value.npos;
      tuples += integer ? "," + value : ",'" + value + "'";
    }
    tuples += ')';
  }
  for (std::string& statement : statements) statement = sql.Upsert(statement);
  const Clock::time_point start = Clock::now();
  for (const std::string& statement : statements) sql.Run(statement);
  return SecondsSince(start);
}

void Run(int argc, char** argv) {
  Require(argc >= 8, "bad arguments; see the top of write_load.cc");
  std::vector<Words> rows;
  for (long id = std::stol(argv[2]); id <= std::stol(argv[3]); ++id) {
    rows.push_back(MakeRow(id, std::stol(argv[4])));
  }
  const std::string_view mode = argv[1];
  const auto run = mode == "hset" ? HsetAll : mode == "both" ? WriteBoth : UpsertAll;
  std::printf("%f\n", run(rows, Words(argv + 5, argv + argc)));
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) { load::Run(argc, argv); }
