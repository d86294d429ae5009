#pragma once

#include <memory>

#include "core/endpoint.h"
#include "http/route.h"

namespace freshet::http {

// Serves `routes` from construction to destruction, with a thread for each connection, so that no
// client can hold up another. docs/http.md has its limits. Throws kConfig if it cannot listen.
class Server {
 public:
  // The password of `address` is the token.
  Server(const Endpoint& address, Routes routes);
  // Closes every connection, and waits for the handlers that are at work.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace freshet::http
