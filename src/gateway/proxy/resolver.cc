#include "gateway/proxy/resolver.h"

#include <netdb.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

namespace freshet::gateway {

std::vector<SocketAddress> Resolve(const std::string& host, uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  std::vector<SocketAddress> addresses;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) return {};
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    address.size = each->ai_addrlen;
    std::memcpy(&address.bytes, each->ai_addr, address.size);
  }
  freeaddrinfo(found);
  return addresses;
}

Resolver::Resolver(std::string host, uint16_t port)
    : host_(std::move(host)),
      port_(port),
      addresses_(Resolve(host_, port_)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

int Resolver::Connect(uint64_t& attempt) {
  SocketAddress address;
  {
    const std::scoped_lock lock(mutex_);
    attempt = attempt_;
    if (addresses_.empty()) return -1;
    address = addresses_[attempt_ % addresses_.size()];
  }
  const int fd = socket(address.bytes.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0 || connect(fd, address.get(), address.size) == 0 || errno == EINPROGRESS) return fd;
  close(fd);
  return -1;
}

void Resolver::Failed(uint64_t attempt) {
  const std::scoped_lock lock(mutex_);
  if (attempt != attempt_) return;
  ++attempt_;
  doubted_ = true;
  wake_.notify_one();
}

void Resolver::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return doubted_; }) && !stop.stop_requested()) {
    doubted_ = false;
    lock.unlock();
    std::vector<SocketAddress> addresses = Resolve(host_, port_);
    lock.lock();
    if (!addresses.empty()) addresses_ = std::move(addresses);
    wake_.wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
  }
}

}  // namespace freshet::gateway
