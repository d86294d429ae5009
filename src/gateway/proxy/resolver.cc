#include "gateway/proxy/resolver.h"

#include <netdb.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

namespace freshet::gateway {

SocketAddress SocketAddress::OfOwnEnd(int socket) {
  SocketAddress address{.size = sizeof(sockaddr_storage)};
  getsockname(socket, reinterpret_cast<sockaddr*>(&address.bytes), &address.size);
  return address;
}

SocketAddress SocketAddress::OfPeer(int socket) {
  SocketAddress address{.size = sizeof(sockaddr_storage)};
  getpeername(socket, reinterpret_cast<sockaddr*>(&address.bytes), &address.size);
  return address;
}

std::string SocketAddress::NumericHost() const {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(get(), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

bool SocketAddress::IsLocalhost() const {
  const std::string host = NumericHost();
  return host == "127.0.0.1" || host == "::1" || host == "::ffff:127.0.0.1";
}

std::vector<SocketAddress> Resolve(const Host& host, int getaddrinfo_flags) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = getaddrinfo_flags;
  addrinfo* found = nullptr;
  std::vector<SocketAddress> addresses;
  if (getaddrinfo(host.name.c_str(), std::to_string(host.port).c_str(), &hints, &found) != 0)
    return {};
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    address.size = each->ai_addrlen;
    std::memcpy(&address.bytes, each->ai_addr, address.size);
  }
  freeaddrinfo(found);
  return addresses;
}

Resolver::Resolver() : thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Resolver::Entry& Resolver::EntryOf(const Host& host) {
  const auto [found, is_new] = entries_.try_emplace(host.Address(), Entry{.host = host});
  Entry& entry = found->second;
  if (!is_new) return entry;
  entry.addresses = Resolve(host, AI_NUMERICHOST);
  if (entry.addresses.empty()) {
    entry.doubted = doubted_ = expected_ = true;
    wake_.notify_one();
  }
  return entry;
}

void Resolver::LookUp(const Host& host) {
  std::vector<SocketAddress> addresses = Resolve(host);
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_.try_emplace(host.Address(), Entry{.host = host}).first->second;
  if (!addresses.empty()) entry.addresses = std::move(addresses);
}

void Resolver::Expect(const Host& host) {
  const std::scoped_lock lock(mutex_);
  EntryOf(host);
}

int Resolver::Connect(const Host& host, uint64_t& attempt) {
  SocketAddress address;
  {
    const std::scoped_lock lock(mutex_);
    const Entry& entry = EntryOf(host);
    attempt = entry.attempt;
    if (entry.addresses.empty()) return -1;
    address = entry.addresses[attempt % entry.addresses.size()];
  }
  const int fd = socket(address.bytes.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0 || connect(fd, address.get(), address.size) == 0 || errno == EINPROGRESS) return fd;
  close(fd);
  return -1;
}

void Resolver::Failed(const Host& host, uint64_t attempt) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = EntryOf(host);
  if (attempt != entry.attempt) return;
  ++entry.attempt;
  entry.doubted = doubted_ = true;
  wake_.notify_one();
}

void Resolver::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return doubted_; }) && !stop.stop_requested()) {
    doubted_ = expected_ = false;
    std::vector<Host> hosts;
    for (auto& [address, entry] : entries_) {
      if (std::exchange(entry.doubted, false)) hosts.push_back(entry.host);
    }
    lock.unlock();
    for (const Host& host : hosts) LookUp(host);
    lock.lock();
    wake_.wait_for(lock, stop, std::chrono::seconds(1), [this] { return expected_; });
  }
}

}  // namespace freshet::gateway
