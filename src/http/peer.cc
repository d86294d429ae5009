#include "http/peer.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace freshet::http {
namespace {

constexpr std::chrono::seconds kWritePatience{30};

}  // namespace

Peer::Peer(int socket, const Tls& tls, IdleSince& idle_since)
    : socket_(socket),
      idle_since_(idle_since),
      tls_(tls.enabled ? std::make_unique<redis::TlsSession>(tls) : nullptr) {}

bool Peer::AwaitRequest(std::chrono::seconds patience) {
  const Clock::time_point now = Clock::now();
  idle_since_ = now;
  return !unread_.empty() || Fill(now + patience);
}

void Peer::Allow(size_t bytes, std::chrono::seconds time) {
  allowed_bytes_ = bytes;
  deadline_ = Clock::now() + time;
}

ssize_t Peer::read(char* data, size_t size) {
  if (allowed_bytes_ == 0 || (unread_.empty() && !Fill(deadline_))) return -1;
  const size_t taken = unread_.copy(data, std::min(size, allowed_bytes_));
  unread_.remove_prefix(taken);
  allowed_bytes_ -= taken;
  return static_cast<ssize_t>(taken);
}

ssize_t Peer::write(const char* data, size_t size) {
  unsent_.append(data, size);
  return static_cast<ssize_t>(size);
}

bool Peer::is_writable() const { return Flush() && !Await(POLLRDHUP, Clock::now()); }

bool Peer::Flush() const {
  const std::string plain = std::exchange(unsent_, {});
  if (!tls_) return Send(plain);
  std::string_view rest = plain;
  for (std::string wire;; wire.clear()) {
    rest.remove_prefix(tls_->Write(rest, wire));
    if (wire.empty()) return rest.empty();
    if (!Send(wire)) return false;
  }
}

void Peer::Finish() {
  Flush();
  shutdown(socket_, SHUT_WR);
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  while (!Receive(buffer_, deadline).empty()) {
  }
}

bool Peer::Fill(Clock::time_point deadline) {
  if (!tls_) {
    if (Flush()) unread_ = Receive(buffer_, deadline);
    return !unread_.empty();
  }
  for (Buffer sealed;;) {
    unread_ = {buffer_.data(), tls_->Read(buffer_)};
    if (!unread_.empty()) return true;
    if (!Flush() || !tls_->failure().empty()) return false;  // Flush() sends the handshake too.
    const std::string_view wire = Receive(sealed, deadline);
    if (wire.empty()) return false;
    tls_->Feed(wire);
  }
}

std::string_view Peer::Receive(Buffer& buffer, Clock::time_point deadline) const {
  while (Clock::now() < deadline && Await(POLLIN, deadline)) {
    const ssize_t got = recv(socket_, buffer.data(), buffer.size(), 0);
    if (got > 0) return {buffer.data(), static_cast<size_t>(got)};
    if (got == 0 || errno != EAGAIN) break;
  }
  return {};
}

bool Peer::Send(std::string_view wire) const {
  while (!wire.empty()) {
    const ssize_t sent = send(socket_, wire.data(), wire.size(), MSG_NOSIGNAL);
    if (sent > 0) {
      wire.remove_prefix(sent);
    } else if (errno != EAGAIN || !Await(POLLOUT, Clock::now() + kWritePatience)) {
      shutdown(socket_, SHUT_RDWR);  // So that whatever is tried next fails at once.
      return false;
    }
  }
  return true;
}

bool Peer::Await(short events, Clock::time_point deadline) const {
  pollfd watched{.fd = socket_, .events = events};
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const int ready = poll(&watched, 1, static_cast<int>(std::max<int64_t>(left.count(), 0)));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

}  // namespace freshet::http
