#include "service/local_bus.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace freshet {
namespace {

constexpr int kMostLocalProcesses = 16;
constexpr size_t kMostLocalMessageBytes = size_t{16} << 20;
constexpr timeval kLocalTimeout{1, 0};

// One question and its answer. Each ends where its sender shuts its side.
class LocalSocket {
 public:
  explicit LocalSocket(int fd) : fd_(fd) {
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      setsockopt(fd_, SOL_SOCKET, option, &kLocalTimeout, sizeof kLocalTimeout);
    }
  }
  ~LocalSocket() { close(fd_); }
  LocalSocket(const LocalSocket&) = delete;
  LocalSocket& operator=(const LocalSocket&) = delete;

  int fd() const { return fd_; }

  void Send(const redis::Words& words) const {
    const std::string bytes = redis::EncodeWords(words);
    send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    shutdown(fd_, SHUT_WR);
  }

  // Empty if the peer fails.
  redis::Words Receive() const {
    std::string bytes;
    std::array<char, 16'384> buffer{};
    while (bytes.size() < kMostLocalMessageBytes) {
      const ssize_t size = recv(fd_, buffer.data(), buffer.size(), 0);
      if (size <= 0) return size == 0 ? redis::DecodeWords(bytes) : redis::Words();
      bytes.append(buffer.data(), static_cast<size_t>(size));
    }
    return {};
  }

  // No user's id if it cannot be had.
  uid_t user() const {
    ucred peer{.uid = static_cast<uid_t>(-1)};
    socklen_t size = sizeof peer;
    getsockopt(fd_, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.uid;
  }

 private:
  int fd_;
};

int NewLocalSocket() { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); }

// `call` is bind or connect.
template <typename Call>
bool WithAddress(Call call, int fd, const std::string& name, int number) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string path = fmt::format("freshet/{}/{}", HashHex(name), number);
  path.copy(&address.sun_path[1], path.size());
  const auto size = static_cast<socklen_t>(sizeof address.sun_family + 1 + path.size());
  return call(fd, reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

}  // namespace

LocalResponder::LocalResponder(const std::string& name, Handler handler)
    : handler_(std::move(handler)), listener_(NewLocalSocket()) {
  for (int number = 0; number < kMostLocalProcesses; ++number) {
    if (!WithAddress(bind, listener_, name, number)) continue;
    listen(listener_, SOMAXCONN);
    thread_ = std::thread([this] { Serve(); });
    return;
  }
}

LocalResponder::~LocalResponder() {
  stop_.Raise();
  if (thread_.joinable()) thread_.join();
  close(listener_);
}

void LocalResponder::Serve() {
  while (!stop_.Wait({})) {
    if (!stop_.WaitReadable(listener_, std::chrono::hours(1))) continue;
    const LocalSocket peer(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC));
    if (peer.fd() < 0) stop_.Wait(std::chrono::milliseconds(100));  // Out of descriptors.
    if (const uid_t user = peer.user(); user != 0 && user != geteuid()) continue;
    if (const redis::Words question = peer.Receive(); !question.empty()) {
      peer.Send(handler_(question));
    }
  }
}

void LocalAsker::Ask(const redis::Words& question,
                     const std::function<bool(const redis::Words&)>& hear) {
  stranger_.reset();
  for (int tried = 0; tried < kMostLocalProcesses; ++tried) {
    const int number = (first_ + tried) % kMostLocalProcesses;
    const LocalSocket peer(NewLocalSocket());
    if (!WithAddress(connect, peer.fd(), name_, number)) continue;
    const uid_t user = peer.user();
    if (user != geteuid() && (geteuid() != 0 || std::ranges::count(service_users_, user) == 0)) {
      stranger_ = user;
      continue;
    }
    peer.Send(question);
    if (!hear(peer.Receive())) continue;
    first_ = number;
    return;
  }
}

}  // namespace freshet
