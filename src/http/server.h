#pragma once

#include <memory>

#include "core/endpoint.h"
#include "http/route.h"

namespace freshet::http {

// Serves `routes` from construction to destruction. Connections are on event loops and handlers on
// other threads, so that no client can hold up another. docs/http.md has its limits. Throws kConfig
// if it cannot listen.
class Server {
 public:
  // The password of `address` is the token.
  Server(const Endpoint& address, Routes routes);
  // Closes every connection, and waits for the handlers that are at work.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  class Loop;
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace freshet::http
