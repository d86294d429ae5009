#include "gateway/proxy/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

namespace freshet::gateway {
namespace {

constexpr size_t kLeastReadBytes = size_t{2} << 10;
constexpr size_t kMostReadBytes = size_t{256} << 10;
constexpr size_t kMostSealedReadBytes = size_t{64} << 10;
constexpr size_t kKeptStreamBytes = size_t{2} << 20;

void SetOption(int fd, int level, int option, int value) {
  setsockopt(fd, level, option, &value, sizeof value);
}

}  // namespace

void Stream::Open(int fd, std::unique_ptr<redis::TlsSession> tls) {
  fd_ = fd;
  tls_ = std::move(tls);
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
  std::string().swap(sealed_);
  tls_ = nullptr;
  sent_ = 0;
}

bool Stream::Receive() {
  active_ = true;
  if (tls_) return ReceiveSealed();
  MakeRoom();
  const size_t room = std::min(in_capacity_ - in_end_, kMostReadBytes);
  const ssize_t got = recv(fd_, in_.get() + in_end_, room, 0);
  if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
  in_end_ += static_cast<size_t>(got);
  if (std::cmp_equal(got, room)) read_bytes_ = std::min(4 * read_bytes_, kMostReadBytes);
  return true;
}

// Leaves nothing whole in the session, since epoll would not tell of it.
bool Stream::ReceiveSealed() {
  std::array<char, kMostSealedReadBytes> wire;  // NOLINT(*-member-init): recv() fills it
  const ssize_t got = recv(fd_, wire.data(), wire.size(), 0);
  if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
  const bool was_established = tls_->established();
  tls_->Feed({wire.data(), static_cast<size_t>(got)});
  read_bytes_ = std::max(read_bytes_, static_cast<size_t>(got));
  const size_t held = received().size();
  for (size_t size = 1; size > 0; in_end_ += size) {
    MakeRoom();
    size = tls_->Read({in_.get() + in_end_, in_capacity_ - in_end_});
  }
  if (!was_established) loop_.Schedule(watcher_);
  if (tls_->failure().empty()) return true;
  FlushSealed();  // The alert that says why.
  // What came before the end is served first, and the end is then met again.
  shutdown(fd_, SHUT_RD);
  return received().size() > held;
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

ssize_t Stream::Transmit(std::string_view bytes) const {
  const ssize_t sent = send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  return sent < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : sent;
}

bool Stream::Flush() {
  if (tls_) {
    if (!FlushSealed()) return false;
  } else {
    if (unsent_bytes() == 0) return true;
    const ssize_t sent = Transmit(std::string_view(out_).substr(sent_));
    if (sent < 0) return false;
    sent_ += static_cast<size_t>(sent);
  }
  if (sent_ >= out_.size() - sent_) out_.erase(0, std::exchange(sent_, 0));
  if (out_.empty() && out_.capacity() > kKeptStreamBytes) std::string().swap(out_);
  writing_ = tls_ ? !sealed_.empty() : unsent_bytes() > 0;
  UpdateWatch();
  return true;
}

bool Stream::FlushSealed() {
  do {
    if (sealed_.empty()) sent_ += tls_->Write(std::string_view(out_).substr(sent_), sealed_);
    if (sealed_.empty()) break;
    const ssize_t sent = Transmit(sealed_);
    if (sent < 0) return false;
    sealed_.erase(0, static_cast<size_t>(sent));
  } while (sealed_.empty() && sent_ < out_.size());
  return tls_->failure().empty() || sent_ == out_.size();
}

void Stream::Trim() {
  if (std::exchange(active_, false)) return;
  if (out_.empty()) std::string().swap(out_);
  if (sealed_.empty()) std::string().swap(sealed_);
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
