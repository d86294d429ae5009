#pragma once

#include <httplib.h>

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "core/time.h"
#include "redis/tls.h"

namespace freshet::http {

// One client's connection, with or without TLS, as the library reads and writes it. The library's
// own streams put no bound on a request's size or time, and send a reply's head and body apart.
// For one thread. Every wait ends when another thread shuts the socket down.
class Peer final : public httplib::Stream {
 public:
  // Since when a connection has had no whole request to answer, or kBusy. For any thread.
  using IdleSince = std::atomic<Clock::time_point>;
  static constexpr Clock::time_point kBusy = Clock::time_point::max();

  // Borrows `socket`, which must not block, and `idle_since`.
  Peer(int socket, const Tls& tls, IdleSince& idle_since);

  // Waits for a request to begin. False if none does in time, or the client has gone.
  bool AwaitRequest(std::chrono::seconds patience);
  // Reads fail past this many more bytes, or once `time` has passed.
  void Allow(size_t bytes, std::chrono::seconds time);
  // A request's head has come whole. It lasts until the next AwaitRequest().
  void MarkBusy() { idle_since_ = kBusy; }
  bool Flush() const;
  // Ends the connection so that the client can read the last reply though it is still sending.
  void Finish();

  ssize_t read(char* data, size_t size) override;
  // Holds the bytes back until Flush(), is_writable() or the next wait to read.
  ssize_t write(const char* data, size_t size) override;
  // Flushes, and says whether the client is still there.
  bool is_writable() const override;
  bool is_readable() const override { return true; }
  // The library only asks in order to refuse descriptors that select() cannot take.
  socket_t socket() const override { return INVALID_SOCKET; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}

 private:
  using Buffer = std::array<char, 4096>;

  bool Fill(Clock::time_point deadline);
  // Nothing once the client has gone or `deadline` has passed.
  std::string_view Receive(Buffer& buffer, Clock::time_point deadline) const;
  bool Send(std::string_view wire) const;
  bool Await(short events, Clock::time_point deadline) const;

  int socket_;
  IdleSince& idle_since_;
  std::unique_ptr<redis::TlsSession> tls_;  // Null for plaintext.
  Buffer buffer_{};
  std::string_view unread_;
  mutable std::string unsent_;
  size_t allowed_bytes_ = 0;
  Clock::time_point deadline_;
};

}  // namespace freshet::http
