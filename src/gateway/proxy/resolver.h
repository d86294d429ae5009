#pragma once

#include <sys/socket.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace freshet::gateway {

struct SocketAddress {
  sockaddr_storage bytes{};
  socklen_t size = 0;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&bytes); }  // NOLINT
};

// Blocks. Empty if the host is not known.
std::vector<SocketAddress> Resolve(const std::string& host, uint16_t port);

// Connects event loops to one host without letting a name server block them. For any thread.
class Resolver {
 public:
  Resolver(std::string host, uint16_t port);

  // A non-blocking socket that has begun to connect, or -1. Sets `attempt` for Failed().
  int Connect(uint64_t& attempt);
  // Moves on to the host's next address, and looks the host up again.
  void Failed(uint64_t attempt);

 private:
  void Run(const std::stop_token& stop);

  const std::string host_;
  const uint16_t port_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<SocketAddress> addresses_;
  uint64_t attempt_ = 0;
  bool doubted_ = false;
  std::jthread thread_;
};

}  // namespace freshet::gateway
