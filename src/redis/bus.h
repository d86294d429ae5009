#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "core/endpoint.h"
#include "core/waker.h"
#include "redis/router.h"

// Questions and answers between processes, over Redis pub/sub. It stores nothing, works when Redis
// is out of memory, and tells at once when nobody is listening. A node of a Cluster counts only its
// own listeners, so there everybody meets on the one that owns the slot of `reply_prefix`.
namespace freshet::redis {

using Words = std::vector<std::string>;

std::string EncodeWords(const Words& words);
Words DecodeWords(std::string_view bytes);  // Empty if the bytes are something else.

// Answers questions on its own thread, and reconnects for as long as it lives.
class Responder {
 public:
  // May be called on any thread and at any time, or never, to let another listener answer.
  using Reply = std::function<void(Words answer)>;
  // Must not throw.
  using Handler = std::function<void(const Words& question, Reply reply)>;

  // Answers go only to channels that start with `reply_prefix`.
  Responder(Endpoint endpoint, std::vector<std::string> channels, std::string reply_prefix,
            Handler handler);
  ~Responder();
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;

 private:
  struct Outbox;

  void Serve();
  void Dispatch(const Words& message);

  Endpoint endpoint_;
  std::shared_ptr<Directory> directory_;  // So that it outlasts the connections.
  std::vector<std::string> channels_;
  std::string reply_prefix_;
  Handler handler_;
  std::shared_ptr<Outbox> outbox_;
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
  Router router_;
  Slot slot_;
  Router::Node& node_;
  Connection& publisher_;
  Connection& subscriber_;
  std::string reply_channel_;
  uint64_t asked_ = 0;
  Waker never_;
};

}  // namespace freshet::redis
