#pragma once

#include <sys/socket.h>

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/endpoint.h"

namespace freshet::gateway {

struct SocketAddress {
  sockaddr_storage bytes{};
  socklen_t size = 0;

  static SocketAddress OfOwnEnd(int socket);
  static SocketAddress OfPeer(int socket);

  // As a number; empty if there is none.
  std::string NumericHost() const;
  // 127.0.0.1 or ::1, as Redis documents it. Proxies pass other machines on from the rest of 127/8.
  bool IsLocalhost() const;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&bytes); }  // NOLINT
};

// Blocks. Empty if the host is not known.
std::vector<SocketAddress> Resolve(const Host& host, int getaddrinfo_flags = 0);

// Connects event loops to hosts without letting a name server block them. For any thread.
class Resolver {
 public:
  Resolver();

  // Blocks until the host is known.
  void LookUp(const Host& host);
  // Begins to look the host up, unless it is known.
  void Expect(const Host& host);

  // A non-blocking socket that has begun to connect, or -1. Sets `attempt` for Failed().
  int Connect(const Host& host, uint64_t& attempt);
  // Moves on to the host's next address, and looks the host up again.
  void Failed(const Host& host, uint64_t attempt);

 private:
  struct Entry {
    Host host;
    std::vector<SocketAddress> addresses;
    uint64_t attempt = 0;
    bool doubted = false;
  };

  Entry& EntryOf(const Host& host);
  void Run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::map<std::string, Entry> entries_;
  bool doubted_ = false;
  bool expected_ = false;
  std::jthread thread_;
};

}  // namespace freshet::gateway
