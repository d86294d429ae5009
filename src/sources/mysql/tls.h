#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "core/endpoint.h"

struct st_mysql;  // NOLINT(readability-identifier-naming): the client library names it.

namespace freshet::mysql {

// Makes a handle that has yet to connect verify its server, and log in no other way.
void RequireTls(st_mysql& handle, const Tls& tls);

// Whether a failed handshake will fail again, by the library's text for it.
bool IsTlsMisconfigured(std::string_view message);

// Reads a connection's decrypted bytes without waiting, which the client library cannot.
class TlsReader {
 public:
  // The library can no longer be used on the connection, except to close it.
  explicit TlsReader(st_mysql& handle);

  // 0 if nothing has arrived, and nothing if the connection has ended. Until it has returned 0,
  // there may be bytes that the socket does not show.
  std::optional<size_t> Read(std::span<char> buffer);

 private:
  void* session_;
};

}  // namespace freshet::mysql
