#pragma once

#include <libpq-fe.h>
#include <mysql.h>

#include <span>
#include <string>

#include "client.h"

// `login` is: PORT DATABASE USER PASSWORD
namespace load {

inline PGconn* OpenPostgres(std::span<const std::string> login) {
  return PQsetdbLogin(kHost, login[0].c_str(), nullptr, nullptr, login[1].c_str(), login[2].c_str(),
                      login[3].c_str());
}

inline MYSQL* OpenMysql(std::span<const std::string> login) {
  // mysql_init() would do it too, but not safely on several threads.
  static const bool ready = mysql_library_init(0, nullptr, nullptr) == 0;
  MYSQL* db = mysql_init(nullptr);
  const bool connected =
      ready && mysql_real_connect(db, kHost, login[2].c_str(), login[3].c_str(), login[1].c_str(),
                                  std::stoi(login[0]), nullptr, 0);
  Require(connected, mysql_error(db));
  return db;
}

}  // namespace load
