#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "core/endpoint.h"
#include "core/waker.h"
#include "redis/connection.h"

// Questions and answers between processes, over Redis pub/sub. It stores nothing, works when Redis
// is out of memory, and tells at once when nobody is listening.
namespace freshet::redis {

using Words = std::vector<std::string>;

std::string EncodeWords(const Words& words);
Words DecodeWords(std::string_view bytes);  // Empty if the bytes are something else.

// Answers questions on its own thread, and reconnects for as long as it lives.
class Responder {
 public:
  // Nothing, to let another listener answer. Must not throw.
  using Handler = std::function<std::optional<Words>(const Words& question)>;

  // Answers go only to channels that start with `reply_prefix`.
  Responder(Endpoint endpoint, std::vector<std::string> channels, std::string reply_prefix,
            Handler handler);
  ~Responder();
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;

 private:
  void Serve();

  Endpoint endpoint_;
  std::vector<std::string> channels_;
  std::string reply_prefix_;
  Handler handler_;
  Waker stop_;
  std::thread thread_;
};

// Asks questions, from one thread. Throws as Connection does.
class Asker {
 public:
  Asker(const Endpoint& endpoint, const std::string& reply_prefix);

  // The first answer. Nothing if no one listens on `channel`, or answers within `timeout`.
  std::optional<Words> Ask(const std::string& channel, Words question,
                           std::chrono::milliseconds timeout);

 private:
  Connection publisher_;
  Connection subscriber_;
  std::string reply_channel_;
  uint64_t asked_ = 0;
  Waker never_;
};

}  // namespace freshet::redis
