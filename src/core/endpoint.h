#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace freshet {

// Where a server is and how to log in to it.
struct Endpoint {
  std::string scheme;
  std::string host;   // An IPv6 address has no brackets.
  uint16_t port = 0;  // 0 if the URL gives none.
  std::string user;
  std::string password;
  std::string password_file;
  std::string database;                        // The URL's path, without its slash.
  std::map<std::string, std::string> options;  // The URL's query.

  // Throws kConfig, with a message that does not repeat the URL.
  static Endpoint Parse(const std::string& url);

  // The password to use now: the file is read at each call.
  std::string ReadPassword() const;

  // host:port
  std::string Address() const;
};

}  // namespace freshet
