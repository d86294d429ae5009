// Clients for the gateway's benchmarks. redis-benchmark spends longer parsing a hash than a server
// spends sending it, and cannot ask for each key once. All modes print the seconds that they took,
// and fail on an error or an empty reply.
//
//   load repeat PORT CLIENTS DEPTH SECONDS KEYS COMMAND PREFIX [WORD...]
//     Sends COMMAND PREFIX<id> WORD... for random ids from 1 to KEYS. Also prints how many.
//     With EVALSHA, the id goes on the first key. `repeat-tls` does the same over TLS.
//   load once PORT CLIENTS FIRST LAST [postgres|mysql PORT DATABASE USER PASSWORD]
//     Reads each hash orders:<id> once. With a database, a miss is filled by hand.
//   load rows PORT CLIENTS READS KEYS [postgres|mysql PORT DATABASE USER PASSWORD]
//     Reads hashes all over orders:1 to orders:KEYS, or with a database, their rows instead.

#include <array>
#include <atomic>
#include <cstdio>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "client.h"
#include "crowd.h"
#include "database.h"

namespace load {
namespace {

void Repeat(const Words& args, SSL_CTX* tls) {
  const int depth = std::stoi(args[2]);
  const double seconds = std::stod(args[3]);
  std::vector<std::string> commands;
  for (int id = 1; id <= std::stoi(args[4]); ++id) {
    Words words(args.begin() + 5, args.end());
    words[words[0] == "EVALSHA" ? 3 : 1] += std::to_string(id);
    commands.push_back(Encode(words));
  }
  Crowd clients(std::stoi(args[0]), std::stoi(args[1]), tls);
  std::vector<int> awaited(clients.size());
  std::minstd_rand random(1);
  std::string batch;
  const auto ask = [&](uint32_t client) {
    batch.clear();
    for (int i = 0; i < depth; ++i) batch += commands[random() % commands.size()];
    clients[client].Send(batch);
    awaited[client] = depth;
  };

  const Clock::time_point start = Clock::now();
  for (uint32_t client = 0; client < awaited.size(); ++client) ask(client);
  long answered = 0;
  while (SecondsSince(start) < seconds) {
    clients.Turn([&](uint32_t client) {
      const auto [replies, empty] = clients[client].Receive();
      Require(empty == 0, "a key is missing");
      answered += replies;
      awaited[client] -= replies;
      if (awaited[client] == 0) ask(client);
    });
  }
  std::printf("%f %ld\n", SecondsSince(start), answered);
}

// Appends the names and values of the row with an id, read by a prepared statement.
using Select = std::function<void(const std::string& id, Words& fields)>;

Select ConnectPostgres(std::span<const std::string> login) {
  PGconn* db = OpenPostgres(login);
  PQclear(PQprepare(db, "row", "SELECT * FROM orders WHERE id = $1", 1, nullptr));
  return [db](const std::string& id, Words& fields) {
    const char* value = id.c_str();
    PGresult* result = PQexecPrepared(db, "row", 1, &value, nullptr, nullptr, 0);
    Require(PQntuples(result) == 1, PQerrorMessage(db));
    for (int i = 0; i < PQnfields(result); ++i) {
      fields.insert(fields.end(), {PQfname(result, i), PQgetvalue(result, 0, i)});
    }
    PQclear(result);
  };
}

Select ConnectMysql(std::span<const std::string> login) {
  MYSQL* db = OpenMysql(login);
  MYSQL_STMT* statement = mysql_stmt_init(db);
  const std::string sql = "SELECT * FROM orders WHERE id = ?";
  Require(mysql_stmt_prepare(statement, sql.data(), sql.size()) == 0, mysql_error(db));
  Words names;
  MYSQL_RES* shape = mysql_stmt_result_metadata(statement);
  while (const MYSQL_FIELD* field = mysql_fetch_field(shape)) names.emplace_back(field->name);
  using Cell = std::array<char, 128>;
  return [statement, names, cells = std::vector<Cell>(names.size()),
          binds = std::vector<MYSQL_BIND>(names.size())](const std::string& id,
                                                         Words& fields) mutable {
    long long number = std::stoll(id);
    MYSQL_BIND key{};
    key.buffer_type = MYSQL_TYPE_LONGLONG;
    key.buffer = &number;
    for (size_t i = 0; i < binds.size(); ++i) {
      binds[i].buffer_type = MYSQL_TYPE_STRING;
      binds[i].buffer = cells[i].data();
      binds[i].buffer_length = cells[i].size();
    }
    const bool failed = mysql_stmt_bind_param(statement, &key) || mysql_stmt_execute(statement) ||
                        mysql_stmt_bind_result(statement, binds.data()) ||
                        mysql_stmt_store_result(statement) || mysql_stmt_fetch(statement);
    Require(!failed, mysql_stmt_error(statement));
    for (size_t i = 0; i < names.size(); ++i) {
      fields.insert(fields.end(), {names[i], cells[i].data()});
    }
  };
}

// Runs `read` on a thread for each client until it returns false, and returns the seconds.
double RunClients(const Words& args, const std::function<bool(Connection&, const Select&)>& read) {
  return RunThreads(std::stoi(args[1]), [&](const auto& await_start) {
    Connection cache(std::stoi(args[0]));
    Select select;
    if (args.size() > 4) {
      select = (args[4] == "postgres" ? ConnectPostgres : ConnectMysql)(std::span(args).last(4));
    }
    await_start();
    while (read(cache, select)) {
    }
  });
}

void Once(const Words& args) {
  std::atomic<long> next = std::stol(args[2]);
  const long last = std::stol(args[3]);
  const double seconds = RunClients(args, [&](Connection& cache, const Select& select) {
    const long id = next++;
    const std::string key = "orders:" + std::to_string(id);
    if (id > last || cache.Call({"HGETALL", key})) return id <= last;
    Require(select != nullptr, "a key is missing");
    Words store = {"HSET", key};
    select(std::to_string(id), store);
    return cache.Call(store);
  });
  std::printf("%f\n", seconds);
}

void Rows(const Words& args) {
  std::atomic<long> next = 0;
  const long reads = std::stol(args[2]);
  const long keys = std::stol(args[3]);
  const double seconds = RunClients(args, [&](Connection& cache, const Select& select) {
    const long number = next++;
    if (number >= reads) return false;
    const std::string id = std::to_string(1 + (number * 7919 % keys));
    if (Words row; select) {
      select(id, row);
    } else {
      Require(cache.Call({"HGETALL", "orders:" + id}), "a key is missing");
    }
    return true;
  });
  std::printf("%f\n", seconds);
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  const bool threaded = (mode == "once" || mode == "rows") && (argc == 6 || argc == 11);
  load::Require(threaded || (mode.starts_with("repeat") && argc >= 9),
                "bad arguments; see load.cc");
  const load::Words args(argv + 2, argv + argc);
  if (mode == "repeat") load::Repeat(args, nullptr);
  if (mode == "repeat-tls") load::Repeat(args, SSL_CTX_new(TLS_client_method()));
  if (mode == "once") load::Once(args);
  if (mode == "rows") load::Rows(args);
}
