// Clients that send the requests of a file, each once, and wait for each reply. A NUL ends each
// request. Prints the seconds that it took, and fails on an error or an empty reply.
//
//   replay FILE CLIENTS resp|http PORT
//   replay FILE CLIENTS postgres|mysql|mariadb PORT DATABASE USER PASSWORD

#include <atomic>
#include <cstdio>
#include <fstream>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "client.h"
#include "crowd.h"
#include "database.h"

namespace load {
namespace {

using Ask = std::function<void(const std::string& request)>;

Ask ConnectResp(int port) {
  return [client = Connection(port)](const std::string& request) mutable {
    client.Send(request);
    for (std::pair<int, int> counts; counts.first == 0;) {
      counts = client.Receive();
      Require(counts.second == 0, "a key is missing");
    }
  };
}

Ask ConnectHttp(int port) {
  return [client = Connection(port)](const std::string& path) mutable {
    client.Send(EncodeGet(path));
    while (!client.ReceiveHttp()) {
    }
  };
}

Ask ConnectPostgres(std::span<const std::string> login) {
  PGconn* db = OpenPostgres(login);
  return [db](const std::string& sql) {
    PGresult* result = PQexec(db, sql.c_str());
    const std::string_view rows = PQcmdTuples(result);
    Require(!rows.empty() && rows != "0", sql + ": " + PQerrorMessage(db));
    PQclear(result);
  };
}

Ask ConnectMysql(std::span<const std::string> login) {
  MYSQL* db = OpenMysql(login);
  Require(mysql_set_character_set(db, "utf8mb4") == 0, mysql_error(db));
  return [db](const std::string& sql) {
    Require(mysql_real_query(db, sql.data(), sql.size()) == 0, mysql_error(db));
    mysql_free_result(mysql_store_result(db));
    Require(mysql_affected_rows(db) > 0, sql);
  };
}

Ask Connect(std::span<const std::string> words) {
  if (words[0] == "resp") return ConnectResp(std::stoi(words[1]));
  if (words[0] == "http") return ConnectHttp(std::stoi(words[1]));
  Require(words.size() == 5, "bad arguments; see replay.cc");
  return (words[0] == "postgres" ? ConnectPostgres : ConnectMysql)(words.subspan(1));
}

void Replay(const Words& args) {
  Words requests;
  std::ifstream file(args[0], std::ios::binary);
  for (std::string request; std::getline(file, request, '\0');) requests.push_back(request);
  std::atomic<size_t> next = 0;
  const double seconds = RunThreads(std::stoi(args[1]), [&](const auto& await_start) {
    const Ask ask = Connect(std::span(args).subspan(2));
    await_start();
    for (size_t number = next++; number < requests.size(); number = next++) ask(requests[number]);
  });
  std::printf("%f\n", seconds);
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) {
  load::Require(argc >= 5, "bad arguments; see replay.cc");
  load::Replay({argv + 1, argv + argc});
}
