#pragma once

#include <chrono>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "core/endpoint.h"
#include "core/error.h"
#include "core/waker.h"
#include "redis/resp.h"

namespace freshet::redis {

// A blocking, pipelined RESP2 connection for one thread. It throws kUnavailable when the socket
// fails or Redis is silent for kPeerTimeout, and is of no use after that.
class Connection {
 public:
  // Connects, logs in and selects the endpoint's database.
  explicit Connection(const Endpoint& endpoint);
  // Takes over a connected socket, whose peer errors call `name`.
  Connection(int fd, std::string name);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // With the endpoint's user and present password, and to its database.
  void LogIn(const Endpoint& endpoint);

  // Commands appended here go out with the next Flush() or Receive().
  std::string& out() { return out_; }
  void Send(std::initializer_list<std::string_view> words) { resp::AppendCommand(out_, words); }
  void Flush();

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

  void Open(const Endpoint& endpoint);
  std::optional<std::string_view> TakeReply();
  void Fill();
  void Await(short events);
  Error Lost(std::string_view reason) const;

  std::string address_;
  Socket socket_;
  std::string out_;
  std::string in_;
  size_t in_begin_ = 0;
  size_t in_end_ = 0;
  resp::FrameScanner scanner_;
};

// The value of `field` in a reply to INFO; empty if it has none.
std::string_view InfoField(std::string_view info, std::string_view field);

}  // namespace freshet::redis
