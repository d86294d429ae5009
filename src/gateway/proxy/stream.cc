#include "gateway/proxy/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

namespace freshet::gateway {
namespace {

constexpr size_t kLeastReadBytes = size_t{2} << 10;
constexpr size_t kMostReadBytes = size_t{256} << 10;
constexpr size_t kKeptStreamBytes = size_t{2} << 20;

void SetOption(int fd, int level, int option, int value) {
  setsockopt(fd, level, option, &value, sizeof value);
}

}  // namespace

void Stream::Open(int fd) {
  fd_ = fd;
  in_begin_ = in_end_ = 0;
  SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  // Finds a peer that has vanished, in about a minute.
  SetOption(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  SetOption(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  SetOption(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
  reading_ = true;
  writing_ = false;
  watched_ = EPOLLIN;
  loop_.Watch(fd_, watcher_, watched_, false);
}

void Stream::Close() {
  if (fd_ >= 0) close(std::exchange(fd_, -1));
  std::string().swap(out_);
  sent_ = 0;
}

bool Stream::Receive() {
  active_ = true;
  MakeRoom();
  const size_t room = std::min(in_capacity_ - in_end_, kMostReadBytes);
  const ssize_t got = recv(fd_, in_.get() + in_end_, room, 0);
  if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
  in_end_ += static_cast<size_t>(got);
  if (std::cmp_equal(got, room)) read_bytes_ = std::min(4 * read_bytes_, kMostReadBytes);
  return true;
}

void Stream::MakeRoom() {
  read_bytes_ = std::max(read_bytes_, kLeastReadBytes);
  const size_t held = in_end_ - in_begin_;
  if (held == 0) {
    in_begin_ = in_end_ = 0;
    if (in_capacity_ > kKeptStreamBytes) in_capacity_ = 0;
  }
  if (in_end_ + read_bytes_ <= in_capacity_) return;
  // Moving the bytes is paid for by having consumed, or by making room for, as many again.
  if (held <= in_begin_ && held + read_bytes_ <= in_capacity_) {
    std::memmove(in_.get(), in_.get() + in_begin_, held);
  } else {
    in_capacity_ = (2 * held) + read_bytes_;
    auto larger = std::make_unique_for_overwrite<char[]>(in_capacity_);  // NOLINT(*-c-arrays)
    received().copy(larger.get(), held);
    in_ = std::move(larger);
  }
  in_begin_ = 0;
  in_end_ = held;
}

void Stream::SetReading(bool reading) {
  reading_ = reading;
  UpdateWatch();
}

bool Stream::Flush() {
  if (unsent_bytes() == 0) return true;
  const ssize_t sent = send(fd_, out_.data() + sent_, unsent_bytes(), MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) return false;
  sent_ += static_cast<size_t>(std::max<ssize_t>(sent, 0));
  if (sent_ >= unsent_bytes()) out_.erase(0, std::exchange(sent_, 0));
  if (out_.empty() && out_.capacity() > kKeptStreamBytes) std::string().swap(out_);
  writing_ = unsent_bytes() > 0;
  UpdateWatch();
  return true;
}

void Stream::Trim() {
  if (std::exchange(active_, false)) return;
  if (out_.empty()) std::string().swap(out_);
  if (in_begin_ != in_end_) return;
  in_.reset();
  in_capacity_ = in_begin_ = in_end_ = read_bytes_ = 0;
}

void Stream::UpdateWatch() {
  const uint32_t wanted = (reading_ ? uint32_t{EPOLLIN} : 0) | (writing_ ? uint32_t{EPOLLOUT} : 0);
  if (fd_ < 0 || wanted == watched_) return;
  watched_ = wanted;
  loop_.Watch(fd_, watcher_, watched_, true);
}

}  // namespace freshet::gateway
