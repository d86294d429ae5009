#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace freshet {

// For a client, `enabled` means that the server's certificate and name are verified, against
// `ca_file` or else the system's, and that there is no other way to connect. For a listener,
// `ca_file` means that clients must show a certificate.
struct Tls {
  bool enabled = false;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
};

struct Host {
  std::string name;   // An IPv6 address has no brackets.
  uint16_t port = 0;  // 0 if none is given.

  // Reads host or host:port. Throws kConfig.
  static Host Parse(std::string_view text);

  std::string Address() const;
  bool operator==(const Host&) const = default;
};

// Where a server is and how to log in to it.
struct Endpoint {
  std::string scheme;
  std::string host;
  uint16_t port = 0;
  std::vector<Host> other_hosts;  // A URL may list several, with commas.
  std::string user;
  std::string password;
  std::string password_file;
  std::string database;                        // The URL's path, without its slash.
  std::map<std::string, std::string> options;  // The URL's query.
  Tls tls;

  // Throws kConfig, with a message that does not repeat the URL.
  static Endpoint Parse(const std::string& url);

  // The password to use now: the file is read at each call.
  std::string ReadPassword() const;

  // host:port
  std::string Address() const { return Host{host, port}.Address(); }

  std::vector<Host> Hosts() const;  // The first, and then the others.
  void SetDefaultPort(uint16_t default_port);
};

// `text` with all but letters, digits and -._~ written as %XX, and the reverse.
std::string PercentEncoded(std::string_view text);
std::string PercentDecoded(std::string_view text);

}  // namespace freshet
