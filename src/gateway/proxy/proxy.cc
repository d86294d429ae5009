#include "gateway/proxy/proxy.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "gateway/proxy/shard.h"

namespace freshet::gateway {

Proxy::Listener::~Listener() {
  if (fd >= 0) close(fd);
}

Proxy::Proxy(const ProxyOptions& options, const HandlerFactory& make_handlers) {
  if (options.listener) {
    tls_ = options.listener->tls;
    if (tls_.enabled) const redis::TlsSession files_are_usable(tls_);
    Listen(options.listener->Hosts().front());
  }
  server_ = std::make_unique<RedisServer>(options.redis);
  for (size_t i = 0; i < options.threads; ++i) {
    shards_.push_back(std::make_unique<Shard>(*server_, make_handlers));
  }
  if (options.listener) acceptor_ = std::thread([this] { Accept(); });
}

Proxy::~Proxy() { Stop(); }

void Proxy::Stop() {
  stop_.Raise();
  if (acceptor_.joinable()) acceptor_.join();
  for (const auto& shard : shards_) shard->Stop();
}

int Proxy::Connect() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) {
    throw Error(ErrorKind::kUnavailable,
                "cannot connect to the gateway: " + std::generic_category().message(errno),
                "raise ulimit -n");
  }
  Hand(ends[0], nullptr);
  return ends[1];
}

void Proxy::Hand(int fd, const Tls* tls) {
  const uint64_t id = ++clients_;
  shards_[id % shards_.size()]->Adopt(fd, id, tls);
}

void Proxy::Listen(const Host& host) {
  std::string reason = "the host is not known";
  for (const SocketAddress& address : Resolve(host)) {
    Listener attempt{
        socket(address.bytes.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    const int on = 1;
    setsockopt(attempt.fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(attempt.fd, address.get(), address.size) == 0 && listen(attempt.fd, SOMAXCONN) == 0) {
      std::swap(listener_.fd, attempt.fd);
      return;
    }
    const int code = errno;
    reason = std::generic_category().message(code);
    if (code == EADDRINUSE) break;
  }
  throw Error(ErrorKind::kConfig,
              fmt::format("the gateway cannot listen on {}:{}: {}", host.name, host.port, reason),
              "set `gateway` to a free address of this machine, or to `off`");
}

void Proxy::Accept() {
  bool starved = false;
  while (!stop_.Wait(std::chrono::milliseconds(starved ? 50 : 0))) {
    if (!stop_.WaitReadable(listener_.fd, std::chrono::minutes(1))) continue;
    const int fd = accept4(listener_.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    const bool was_starved = std::exchange(starved, fd < 0 && (errno == EMFILE || errno == ENFILE));
    if (fd >= 0) {
      Hand(fd, tls_.enabled ? &tls_ : nullptr);
    } else if (starved && !was_starved) {
      log::Warning("the gateway has no file descriptor for a new client\n  fix: raise ulimit -n");
    }
  }
}

}  // namespace freshet::gateway
