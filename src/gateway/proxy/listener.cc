#include "gateway/proxy/listener.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "redis/tls.h"

namespace freshet::gateway {

Listener::Socket::~Socket() {
  if (fd >= 0) close(fd);
}

Listener::Listener(const Endpoint& address, std::string option)
    : option_(std::move(option)), tls_(address.tls) {
  if (tls_.enabled) const redis::TlsSession files_are_usable(tls_);
  Bind(address.Hosts().front());
}

void Listener::Start(Take take) {
  thread_ = std::thread([this, take = std::move(take)] { Accept(take); });
}

void Listener::Stop() {
  stop_.Raise();
  if (thread_.joinable()) thread_.join();
}

void Listener::Bind(const Host& host) {
  std::string reason = "the host is not known";
  for (const SocketAddress& candidate : Resolve(host)) {
    Socket attempt{
        socket(candidate.bytes.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    const int on = 1;
    setsockopt(attempt.fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(attempt.fd, candidate.get(), candidate.size) == 0 &&
        listen(attempt.fd, SOMAXCONN) == 0) {
      std::swap(socket_.fd, attempt.fd);
      return;
    }
    const int code = errno;
    reason = std::generic_category().message(code);
    if (code == EADDRINUSE) break;
  }
  throw Error(ErrorKind::kConfig,
              fmt::format("`{}` cannot listen on {}: {}", option_, host.Address(), reason),
              fmt::format("set `{}` to a free address of this machine, or to `off`", option_));
}

void Listener::Accept(const Take& take) const {
  bool starved = false;
  while (!stop_.Wait(std::chrono::milliseconds(starved ? 50 : 0))) {
    if (!stop_.WaitReadable(socket_.fd, std::chrono::minutes(1))) continue;
    const int fd = accept4(socket_.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    const bool was_starved = std::exchange(starved, fd < 0 && (errno == EMFILE || errno == ENFILE));
    if (fd >= 0) {
      take(fd, tls_.enabled ? &tls_ : nullptr);
    } else if (starved && !was_starved) {
      log::Warning("`{}` has no file descriptor for a new client\n  fix: raise ulimit -n", option_);
    }
  }
}

}  // namespace freshet::gateway
