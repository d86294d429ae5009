#pragma once

#include <chrono>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/endpoint.h"
#include "core/error.h"
#include "core/source.h"
#include "core/waker.h"
#include "redis/resp.h"
#include "redis/tls.h"

namespace freshet::redis {

class Directory;

// A blocking, pipelined RESP2 connection for one thread. It throws kUnavailable when the socket
// fails or Redis is silent for kPeerTimeout, and is of no use after that.
class Connection {
 public:
  // Connects to one server of the endpoint, and logs in. Router finds the right one.
  Connection(const Endpoint& endpoint, const Host& host,
             std::chrono::milliseconds patience = kPeerTimeout);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // With the endpoint's user and present password, and to its database.
  void LogIn(const Endpoint& endpoint);
  // Counts the connection as lost once its server stops being a primary. One that has been replaced
  // may go on answering, or never answer again.
  void LastWhilePrimary(std::shared_ptr<Directory> directory);

  // Commands appended here go out with the next Flush() or Receive().
  std::string& out() { return out_; }
  void Send(std::initializer_list<std::string_view> words) { resp::AppendCommand(out_, words); }
  void Flush();
  // Sends `bytes` at once, without a copy in out(), which must be empty.
  void Write(std::string_view bytes);

  // The next whole reply, which may be an error. Valid until the next call.
  std::string_view Receive();
  // The same, but nothing if none has come when `timeout` passes or `waker` is raised.
  std::optional<std::string_view> TryReceive(std::chrono::milliseconds timeout, const Waker& waker);
  // Receive(), but throws an error reply.
  resp::Cursor Expect();
  // Send(), then Expect(). No other reply may be outstanding.
  resp::Cursor Call(std::initializer_list<std::string_view> words);

  // What an error reply means for Freshet, and how to cure it.
  Error Explain(std::string_view error_reply) const;

 private:
  struct Socket {
    int fd = -1;
    ~Socket();
  };

  void Open();
  void Secure(const Endpoint& endpoint);
  void Transmit(std::string_view bytes);
  size_t Take(std::span<char> room);
  void CheckPrimary();
  std::optional<std::string_view> TakeReply();
  void Fill();
  void Await(short events);
  Error Lost(std::string_view reason) const;

  Host host_;
  std::string address_;
  std::chrono::milliseconds patience_ = kPeerTimeout;
  std::shared_ptr<Directory> directory_;
  uint64_t directory_version_ = 0;
  Socket socket_;
  std::optional<TlsSession> tls_;
  std::string sealed_;
  std::string out_;
  std::string in_;
  size_t in_begin_ = 0;
  size_t in_end_ = 0;
  resp::FrameScanner scanner_;
};

// For a server that Sentinel or a Cluster has replaced.
Error Deposed(const Host& host);

// The value of `field` in a reply to INFO; empty if it has none.
std::string_view InfoField(std::string_view info, std::string_view field);

}  // namespace freshet::redis
