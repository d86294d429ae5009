#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include "core/endpoint.h"
#include "core/waker.h"
#include "sources/mysql/connection.h"
#include "sources/mysql/log_decoder.h"

namespace freshet::mysql {

// A connection on which the server sends its log, as it would to a replica. Throws kLogLost if the
// server cannot, and kUnavailable if it stays silent for kPeerTimeout.
class DumpStream {
 public:
  explicit DumpStream(const Endpoint& endpoint);

  const std::string& server() const { return server_; }

  // Call one of these, once. The first starts with the place's recent events.
  void StartAt(const Place& place);
  void StartAfter(const GtidSet& gtids);

  // Feeds `decoder` what has been received. Returns whether that completed a group.
  bool Feed(LogDecoder& decoder);
  // Once Feed() has returned false: takes in what has arrived, and returns whether anything had.
  bool Receive();
  // Once Receive() has returned false: returns whether there is something to receive.
  bool Wait(std::chrono::milliseconds timeout, const Waker& waker);

  // Blocks until `decoder` has a group.
  void AwaitGroup(LogDecoder& decoder);

 private:
  std::string_view unread() const {
    return std::string_view(buffer_).substr(begin_, end_ - begin_);
  }
  bool StartPacket();
  [[noreturn]] void ThrowServerError(ByteReader packet);

  Connection connection_;
  std::string server_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t packet_bytes_left_ = 0;
  bool packet_continues_ = false;  // The next packet has the rest of an event of 16 MB or more.
  std::chrono::steady_clock::time_point last_heard_;
};

}  // namespace freshet::mysql
