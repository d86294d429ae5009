// Clients that send the requests of a file, each once, and wait for each reply. A NUL ends each
// request. Prints the seconds that it took, and fails on an error or an empty reply.
//
//   replay FILE CLIENTS resp|http PORT
//   replay FILE CLIENTS postgres|mysql|mariadb PORT DATABASE USER PASSWORD

#include <libpq-fe.h>
#include <mysql.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <functional>
#include <latch>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "client.h"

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
  return [client = Connection(port),
          chunk = std::string(1 << 16, '\0')](const std::string& path) mutable {
    client.Send("GET " + path + " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n");
    std::string reply;
    for (size_t size = SIZE_MAX; reply.size() < size;) {
      const ssize_t got = recv(client.fd(), chunk.data(), chunk.size(), 0);
      Require(got > 0, "the server closed a connection");
      reply.append(chunk.data(), static_cast<size_t>(got));
      const size_t head = reply.find("\r\n\r\n");
      if (head == reply.npos) continue;
      Require(reply.starts_with("HTTP/1.1 200"), reply);
      constexpr std::string_view kLength = "Content-Length: ";
      size = head + 4 + std::stoul(reply.substr(reply.find(kLength) + kLength.size(), 20));
    }
  };
}

Ask ConnectPostgres(std::span<const std::string> login) {
  PGconn* db = PQsetdbLogin(kHost, login[0].c_str(), nullptr, nullptr, login[1].c_str(),
                            login[2].c_str(), login[3].c_str());
  return [db](const std::string& sql) {
    PGresult* result = PQexec(db, sql.c_str());
    const std::string_view rows = PQcmdTuples(result);
    Require(!rows.empty() && rows != "0", sql + ": " + PQerrorMessage(db));
    PQclear(result);
  };
}

Ask ConnectMysql(std::span<const std::string> login) {
  MYSQL* db = mysql_init(nullptr);
  const bool connected = mysql_real_connect(db, kHost, login[2].c_str(), login[3].c_str(),
                                            login[1].c_str(), std::stoi(login[0]), nullptr, 0);
  Require(connected && mysql_set_character_set(db, "utf8mb4") == 0, mysql_error(db));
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
  const int clients = std::stoi(args[1]);
  std::atomic<size_t> next = 0;
  std::latch connected(clients + 1);
  std::vector<std::jthread> threads;
  threads.reserve(clients);
  mysql_library_init(0, nullptr, nullptr);
  for (int i = 0; i < clients; ++i) {
    threads.emplace_back([&] {
      const Ask ask = Connect(std::span(args).subspan(2));
      connected.arrive_and_wait();
      for (size_t number = next++; number < requests.size(); number = next++) ask(requests[number]);
    });
  }
  connected.arrive_and_wait();
  const Clock::time_point start = Clock::now();
  threads.clear();
  std::printf("%f\n", SecondsSince(start));
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) {
  load::Require(argc >= 5, "bad arguments; see replay.cc");
  load::Replay({argv + 1, argv + argc});
}
