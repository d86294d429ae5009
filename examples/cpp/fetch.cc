// Prints an actor's name, loading it only if no other caller has: ./fetch ACTOR_ID
//
//   c++ -std=c++20 fetch.cc -o fetch $(pkg-config --cflags --libs hiredis libpq)

#include <hiredis/hiredis.h>
#include <libpq-fe.h>

#include <cstdlib>
#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

using Value = std::optional<std::string>;
using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

template <typename... Args>
Reply Call(redisContext& cache, const char* format, Args... args) {
  Reply reply(static_cast<redisReply*>(redisCommand(&cache, format, args...)), freeReplyObject);
  if (!reply) throw std::runtime_error(cache.errstr);
  if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error(reply->str);
  return reply;
}

Value Fetch(redisContext& cache, const std::string& key, const std::function<Value()>& load) {
  const Reply reply = Call(cache, "FRESHET.FETCH %s", key.c_str());
  const std::string status = reply->element[0]->str;
  if (status == "empty") return std::nullopt;
  std::string text(reply->element[1]->str, reply->element[1]->len);
  if (status != "lease") return text;
  Value value = load();
  if (value) {
    Call(cache, "FRESHET.FILL %s %s %b EX 600", key.c_str(), text.c_str(), value->data(),
         value->size());
  } else {
    Call(cache, "FRESHET.FILL %s %s", key.c_str(), text.c_str());
  }
  return value;
}

std::string Setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

Value LoadName(const char* id) {
  std::cerr << "loading\n";
  const std::unique_ptr<PGconn, decltype(&PQfinish)> database(
      PQconnectdb(Setting("DATABASE_URL", "").c_str()), PQfinish);
  const std::unique_ptr<PGresult, decltype(&PQclear)> rows(
      PQexecParams(database.get(), "SELECT name FROM actor WHERE actor_id = $1", 1, nullptr, &id,
                   nullptr, nullptr, 0),
      PQclear);
  if (PQresultStatus(rows.get()) != PGRES_TUPLES_OK) {
    throw std::runtime_error(PQerrorMessage(database.get()));
  }
  if (PQntuples(rows.get()) == 0) return std::nullopt;
  return PQgetvalue(rows.get(), 0, 0);
}

int main(int argc, char** argv) try {
  const std::string id = std::to_string(std::stoi(argv[argc - 1]));
  const std::unique_ptr<redisContext, decltype(&redisFree)> gateway(
      redisConnect("127.0.0.1", std::stoi(Setting("GATEWAY_PORT", "6380"))), redisFree);
  const Value name = Fetch(*gateway, "name:" + id, [&] { return LoadName(id.c_str()); });
  std::cout << name.value_or("no such actor") << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
