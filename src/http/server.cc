#include "http/server.h"

#include <httplib.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <thread>

#include "core/log.h"
#include "core/waker.h"
#include "http/peer.h"
#include "http/protocol.h"
#include "redis/tls.h"

namespace freshet::http {
namespace {

constexpr size_t kMaxConnections = 1024;

// Where a socket listens, as a number, whatever name it was bound by.
std::string BoundHost(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (getsockname(socket, generic, &size) != 0) return {};
  getnameinfo(generic, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

}  // namespace

class Server::Listener {
 public:
  Listener(const Endpoint& address, Routes routes);
  ~Listener();

 private:
  struct Connection {
    int socket = -1;  // Until its thread has done with it.
    Peer::IdleSince idle_since{Peer::kBusy};
    std::jthread thread;
  };

  void Accept();
  bool MakeRoom();
  void Serve(Connection& connection);

  Tls tls_;
  Protocol protocol_;
  Waker stopping_;
  std::mutex mutex_;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

Server::Listener::Listener(const Endpoint& address, Routes routes) : tls_(address.tls) {
  if (tls_.enabled) const redis::TlsSession trial(tls_);  // Throws if the files are unusable.
  protocol_.Bind(address);
  const bool on_loopback = IsLoopback(BoundHost(protocol_.listening_socket()));
  protocol_.SetRouter(std::make_unique<Router>(Guard(address, on_loopback), std::move(routes)));
  acceptor_ = std::thread([this] { Accept(); });
}

Server::Listener::~Listener() {
  stopping_.Raise();
  acceptor_.join();
  {
    const std::lock_guard lock(mutex_);
    for (const Connection& connection : connections_) {
      if (connection.socket >= 0) shutdown(connection.socket, SHUT_RDWR);
    }
  }
  connections_.clear();
}

void Server::Listener::Accept() {
  const int listening = protocol_.listening_socket();
  while (!stopping_.Wait({})) {
    const bool knocked = stopping_.WaitReadable(listening, std::chrono::seconds(1));
    std::unique_lock lock(mutex_);
    connections_.remove_if([](const Connection& connection) { return connection.socket < 0; });
    if (!knocked) continue;
    const int socket = accept4(listening, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {  // Out of descriptors, most likely.
      lock.unlock();
      stopping_.Wait(std::chrono::milliseconds(10));
    } else if (connections_.size() >= kMaxConnections && !MakeRoom()) {
      close(socket);
    } else {
      Connection& connection = connections_.emplace_back();
      connection.socket = socket;
      try {
        connection.thread = std::jthread([this, &connection] { Serve(connection); });
      } catch (const std::system_error&) {
        close(std::exchange(connection.socket, -1));
      }
    }
  }
}

// Ends the connection that has been idle longest, so that clients' pools cannot shut a probe out.
bool Server::Listener::MakeRoom() {
  const auto idlest = std::ranges::min_element(
      connections_, {}, [](const Connection& connection) { return connection.idle_since.load(); });
  if (idlest->idle_since.exchange(Peer::kBusy) == Peer::kBusy) return false;
  shutdown(idlest->socket, SHUT_RDWR);
  return true;
}

void Server::Listener::Serve(Connection& connection) {
  try {
    Peer peer(connection.socket, tls_, connection.idle_since);
    protocol_.Converse(peer);
  } catch (const std::exception& error) {
    log::Warning("an HTTP connection failed: {}", error.what());
  }
  const std::lock_guard lock(mutex_);
  close(std::exchange(connection.socket, -1));
}

Server::Server(const Endpoint& address, Routes routes)
    : listener_(std::make_unique<Listener>(address, std::move(routes))) {}

Server::~Server() = default;

}  // namespace freshet::http
