#pragma once

#include <functional>
#include <string>
#include <thread>

#include "core/endpoint.h"
#include "core/waker.h"
#include "gateway/proxy/resolver.h"

namespace freshet::gateway {

// A listening socket, and the thread that accepts its clients.
class Listener {
 public:
  // Gets a socket that does not block, and must close it. `tls` is null for plain text, and lives
  // as long as the listener.
  using Take = std::function<void(int fd, const Tls* tls)>;

  // Throws kConfig, naming the config's `option`, if it cannot have the address or use a TLS file.
  Listener(const Endpoint& address, std::string option);
  ~Listener() { Stop(); }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // Whatever name it was bound by.
  SocketAddress address() const { return SocketAddress::OfOwnEnd(socket_.fd); }

  // `take` runs on the listener's thread, and not after Stop().
  void Start(Take take);
  void Stop();

 private:
  struct Socket {
    int fd = -1;
    ~Socket();
  };

  void Bind(const Host& host);
  void Accept(const Take& take) const;

  const std::string option_;
  const Tls tls_;
  Socket socket_;
  Waker stop_;
  std::thread thread_;
};

}  // namespace freshet::gateway
