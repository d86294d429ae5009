#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <latch>
#include <span>
#include <thread>
#include <vector>

#include "client.h"

// The two ways to run many clients.
namespace load {

// Connections that one thread serves.
class Crowd {
 public:
  // `tls` is null for plaintext.
  Crowd(int port, uint32_t size, SSL_CTX* tls = nullptr) : events_(size) {
    for (uint32_t client = 0; client < size; ++client) {
      epoll_event event{EPOLLIN, {.u32 = client}};
      epoll_ctl(epoll_, EPOLL_CTL_ADD, clients_.emplace_back(port).fd(), &event);
      if (tls != nullptr) clients_.back().Secure(tls);
    }
  }

  size_t size() const { return clients_.size(); }
  Connection& operator[](uint32_t client) { return clients_[client]; }

  // Waits, and calls `serve` with the number of each client that has something to read.
  template <typename Serve>
  void Turn(Serve serve) {
    const int ready = epoll_wait(epoll_, events_.data(), static_cast<int>(events_.size()), 30'000);
    Require(ready > 0, "the server is silent");
    for (const epoll_event& event : std::span(events_).first(ready)) serve(event.data.u32);
  }

 private:
  int epoll_ = epoll_create1(0);
  std::vector<Connection> clients_;
  std::vector<epoll_event> events_;
};

// Runs `client` on so many threads. Each connects, and then calls the function that it is given,
// which returns once all have and the clock is running. Returns the seconds until the last has
// ended.
template <typename Client>
double RunThreads(int clients, Client client) {
  std::latch connected(clients);
  std::latch started(1);
  const auto await_start = [&] {
    connected.count_down();
    started.wait();
  };
  std::vector<std::jthread> threads;
  threads.reserve(clients);
  for (int i = 0; i < clients; ++i) threads.emplace_back([&] { client(await_start); });
  connected.wait();
  const Clock::time_point start = Clock::now();
  started.count_down();
  threads.clear();
  return SecondsSince(start);
}

}  // namespace load
