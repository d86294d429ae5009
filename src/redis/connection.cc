#include "redis/connection.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>
#include <utility>

#include "core/text.h"
#include "redis/directory.h"

namespace freshet::redis {
namespace {

constexpr size_t kReadBytes = size_t{64} << 10;
constexpr size_t kKeptBufferBytes = size_t{4} << 20;
constexpr std::chrono::milliseconds kPrimaryCheckInterval{100};

std::string ErrnoText() { return std::generic_category().message(errno); }

}  // namespace

Connection::Socket::~Socket() {
  if (fd >= 0) close(fd);
}

Connection::Connection(const Endpoint& endpoint, const Host& host,
                       std::chrono::milliseconds patience)
    : host_(host), address_(host.Address()), patience_(patience) {
  Open();
  if (endpoint.tls.enabled) Secure(endpoint);
  LogIn(endpoint);
}

void Connection::LogIn(const Endpoint& endpoint) {
  const std::string password = endpoint.ReadPassword();
  if (!endpoint.user.empty()) {
    Call({"AUTH", endpoint.user, password});
  } else if (!password.empty()) {
    Call({"AUTH", password});
  }
  if (!endpoint.database.empty() && endpoint.database != "0") Call({"SELECT", endpoint.database});
}

void Connection::LastWhilePrimary(std::shared_ptr<Directory> directory) {
  directory_version_ = directory->version();
  const LayoutPtr layout = directory->layout();
  // A node of a Cluster may be known from a redirection before the directory lists it.
  if (!layout->cluster() || layout->IsPrimary(host_)) directory_ = std::move(directory);
  if (!layout->cluster()) directory_version_ = 0;
}

void Connection::CheckPrimary() {
  if (!directory_ || directory_->version() == directory_version_) return;
  directory_version_ = directory_->version();
  if (!directory_->layout()->IsPrimary(host_)) throw Deposed(host_);
}

void Connection::Secure(const Endpoint& endpoint) {
  tls_.emplace(endpoint.tls, AcceptedNames(endpoint, host_));
  for (Flush(); !tls_->established(); Flush()) {
    Await(POLLIN);
    Fill();
  }
}

void Connection::Open() {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int code =
      getaddrinfo(host_.name.c_str(), std::to_string(host_.port).c_str(), &hints, &found);
  if (code != 0) throw Lost(gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);

  std::string reason;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    Socket attempt{socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const timeval timeout{std::chrono::ceil<std::chrono::seconds>(patience_).count(),
                          0};  // Bounds connect().
    const int on = 1;
    setsockopt(attempt.fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(attempt.fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(attempt.fd, address->ai_addr, address->ai_addrlen) == 0) {
      std::swap(socket_.fd, attempt.fd);
      return;
    }
    reason = ErrnoText();
  }
  throw Lost(reason);
}

void Connection::Flush() {
  Write(out_);
  out_.clear();
  if (out_.capacity() > kKeptBufferBytes) out_.shrink_to_fit();
}

void Connection::Write(std::string_view bytes) {
  CheckPrimary();
  if (!tls_) {
    Transmit(bytes);
    return;
  }
  do {
    sealed_.clear();
    bytes.remove_prefix(tls_->Write(bytes, sealed_));
    Transmit(sealed_);
  } while (!bytes.empty() && !sealed_.empty());
  if (!bytes.empty()) throw Lost(tls_->failure());
}

void Connection::Transmit(std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = send(socket_.fd, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<size_t>(sent));
    } else if (errno == EAGAIN) {
      Await(POLLOUT);  // Redis buffers its replies, so it reads on whether or not we do.
    } else if (errno != EINTR) {
      throw Lost(ErrnoText());
    }
  }
}

std::string_view Connection::Receive() {
  for (;;) {
    if (const auto reply = TakeReply()) return *reply;
    Flush();
    Await(POLLIN);
    Fill();
  }
}

std::optional<std::string_view> Connection::TryReceive(std::chrono::milliseconds timeout,
                                                       const Waker& waker) {
  Flush();
  for (;;) {
    if (const auto reply = TakeReply()) return reply;
    if (!waker.WaitReadable(socket_.fd, timeout)) return std::nullopt;
    Fill();
  }
}

resp::Cursor Connection::Expect() {
  const std::string_view reply = Receive();
  if (reply[0] == '-') throw Explain(resp::Cursor(reply).Next().text);
  return resp::Cursor(reply);
}

resp::Cursor Connection::Call(std::initializer_list<std::string_view> words) {
  Send(words);
  return Expect();
}

std::optional<std::string_view> Connection::TakeReply() {
  const std::string_view unread(in_.data() + in_begin_, in_end_ - in_begin_);
  size_t size = 0;
  const resp::Parsed parsed = scanner_.Scan(unread, size);
  if (parsed == resp::Parsed::kMalformed) throw Lost("what answers there does not speak RESP");
  if (parsed == resp::Parsed::kNeedMore) return std::nullopt;
  in_begin_ += size;
  return unread.substr(0, size);
}

void Connection::Fill() {
  if (in_begin_ > 0) {
    std::memmove(in_.data(), in_.data() + in_begin_, in_end_ - in_begin_);
    in_end_ -= std::exchange(in_begin_, 0);
  }
  if (in_end_ == 0 && in_.size() > kKeptBufferBytes) std::string().swap(in_);
  const auto room = [this] {
    if (in_.size() < in_end_ + kReadBytes) in_.resize((2 * in_end_) + kReadBytes);
    return std::span(in_).subspan(in_end_);
  };
  if (!tls_) {
    in_end_ += Take(room());
    return;
  }
  if (!tls_->failure().empty()) throw Lost(tls_->failure());
  const std::span<char> sealed = room().first(kReadBytes);
  tls_->Feed({sealed.data(), Take(sealed)});
  const size_t before = in_end_;
  while (const size_t size = tls_->Read(room())) in_end_ += size;
  if (in_end_ == before && !tls_->failure().empty()) throw Lost(tls_->failure());
}

size_t Connection::Take(std::span<char> room) {
  const ssize_t got = recv(socket_.fd, room.data(), room.size(), MSG_DONTWAIT);
  if (got == 0) throw Lost("it closed the connection");
  if (got > 0) return static_cast<size_t>(got);
  if (errno != EAGAIN && errno != EINTR) throw Lost(ErrnoText());
  return 0;
}

void Connection::Await(short events) {
  pollfd waiting{socket_.fd, events, 0};
  for (auto left = patience_; left.count() > 0; left -= kPrimaryCheckInterval) {
    if (poll(&waiting, 1, static_cast<int>(kPrimaryCheckInterval.count())) != 0) return;
    CheckPrimary();
  }
  throw Lost(fmt::format("no answer for {} s", patience_.count() / 1000));
}

Error Connection::Lost(std::string_view reason) const {
  if (directory_) directory_->Doubt();
  return {ErrorKind::kUnavailable,
          fmt::format("cannot reach Redis at {}{}: {}", address_, tls_ ? " over TLS" : "", reason),
          tls_ ? "start Redis with a `tls-port` and a valid certificate for that host; give its "
                 "signer as `ca_file` under `tls`, and `cert_file` and `key_file` if it wants one"
               : "start Redis, or correct the address in `redis`"};
}

Error Connection::Explain(std::string_view error_reply) const {
  // An unknown-command error goes on to quote the arguments, which are passwords and rows.
  error_reply = error_reply.substr(0, error_reply.find(", with args beginning with"));
  const std::string cause = fmt::format("Redis at {} answered: {}", address_, error_reply);
  const std::string_view code = error_reply.substr(0, error_reply.find(' '));
  if (code == "NOAUTH" || code == "WRONGPASS" || error_reply.starts_with("ERR AUTH")) {
    return {ErrorKind::kConfig, cause,
            "give the right user and password: redis://user:password@host:port"};
  }
  if (code == "NOPERM") {
    return {ErrorKind::kConfig, cause,
            "ACL SETUSER <user> ~freshet:* ~<each key template>* &freshet:* +@read +@write "
            "+@transaction +@pubsub +@scripting +@connection +info +time +command +acl|list "
            "+acl|dryrun; on a Cluster also +cluster|info +cluster|slots +cluster|nodes. "
            "docs/redis.md lists the least commands"};
  }
  if (code == "OOM") {
    return {ErrorKind::kUnavailable, cause,
            "free memory in Redis, or raise its limit: CONFIG SET maxmemory <bytes>"};
  }
  if (code == "READONLY" || code == "MASTERDOWN") {
    return {ErrorKind::kUnavailable, cause, "point `redis` at the primary, not at a replica"};
  }
  if (code == "CLUSTERDOWN" || code == "MOVED" || code == "ASK" || code == "TRYAGAIN") {
    return {ErrorKind::kUnavailable, cause,
            "wait for the failover or the resharding to end; `redis-cli --cluster check` shows "
            "what is left"};
  }
  if (code == "LOADING" || code == "BUSY") {
    return {ErrorKind::kUnavailable, cause, "wait until Redis is ready"};
  }
  return {ErrorKind::kRejected, cause, "see what the log of Redis says, and correct that"};
}

Error Deposed(const Host& host) {
  return {ErrorKind::kUnavailable,
          fmt::format("Redis at {} is no longer a primary", host.Address()),
          "none is needed; Freshet goes on with the one that took its place"};
}

std::string_view InfoField(std::string_view info, std::string_view field) {
  for (const std::string_view line : Split(info, '\n')) {
    if (line.starts_with(field) && line.substr(field.size()).starts_with(':')) {
      return Trim(line.substr(field.size() + 1));
    }
  }
  return {};
}

}  // namespace freshet::redis
