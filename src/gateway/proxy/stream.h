#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "gateway/proxy/event_loop.h"
#include "gateway/proxy/resolver.h"
#include "redis/tls.h"

namespace freshet::gateway {

// A non-blocking socket, with or without TLS, and its two buffers, which take no memory until they
// are used.
class Stream {
 public:
  Stream(EventLoop& loop, Watcher& watcher) : loop_(loop), watcher_(watcher) {}
  ~Stream() { Close(); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Takes over a socket, which may still be connecting.
  void Open(int fd, std::unique_ptr<redis::TlsSession> tls);
  // Drops what is unsent. What was received stays readable until the next Open().
  void Close();
  bool is_open() const { return fd_ >= 0; }
  SocketAddress own_address() const { return SocketAddress::OfOwnEnd(fd_); }

  // Reads once. False at the end of the stream or on an error.
  bool Receive();
  // Valid until the next Receive() or Trim().
  std::string_view received() const { return {in_.get() + in_begin_, in_end_ - in_begin_}; }
  void Consume(size_t size) { in_begin_ += size; }
  void SetReading(bool reading);

  // Append to it, then Flush().
  std::string& out() { return out_; }
  size_t unsent_bytes() const { return out_.size() - sent_ + sealed_.size(); }
  // Writes what the socket takes, and watches for room for the rest. False on an error.
  bool Flush();
  // Tells the peer that nothing more will come.
  void EndOutput() const { shutdown(fd_, SHUT_WR); }

  // Frees the buffers if they are empty and nothing was received since the last call.
  void Trim();

 private:
  bool ReceiveSealed();
  bool FlushSealed();
  // How much the socket took; negative on an error.
  ssize_t Transmit(std::string_view bytes) const;
  void MakeRoom();
  void UpdateWatch();

  EventLoop& loop_;
  Watcher& watcher_;
  int fd_ = -1;
  bool reading_ = true;
  bool writing_ = false;
  bool active_ = false;
  uint32_t watched_ = 0;
  std::unique_ptr<char[]> in_;  // NOLINT(*-avoid-c-arrays): must not be zero-filled
  size_t in_capacity_ = 0;
  size_t in_begin_ = 0;
  size_t in_end_ = 0;
  size_t read_bytes_ = 0;  // The room to offer to the next read.
  std::string out_;
  size_t sent_ = 0;
  std::unique_ptr<redis::TlsSession> tls_;
  std::string sealed_;  // Encrypted, and not yet taken by the socket.
};

}  // namespace freshet::gateway
