#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "core/time.h"
#include "gateway/proxy/stream.h"
#include "http/protocol.h"
#include "http/router.h"
#include "http/workers.h"

namespace freshet::http {

// What all connections of a server share.
struct Site {
  Router router;
  std::atomic<size_t> following = 0;
  Workers followers;
};

// One client's connection, on an event loop. It has one request at work at a time, and reads the
// next when the reply has gone. Its calls are for the loop's thread.
//
// A reply of events is written by a thread of its own, which then pays for the sending and waits
// for a slow client. The mutex is for that thread.
class Connection final : public gateway::Watcher,
                         public EventStream,
                         public std::enable_shared_from_this<Connection> {
 public:
  // Takes over the socket. `on_closed` is called once, at the end of a turn.
  Connection(Site& site, gateway::EventLoop& loop, int fd, const Tls* tls,
             std::function<void(Connection&)> on_closed);

  void Close();
  // Ends what has taken too long. To be called a few times a second.
  void Tick();
  // Since when it has had no whole head to answer; the end of time if it has one, or is closed.
  Clock::time_point idle_since() const { return idle_since_; }

  void OnEvents(uint32_t epoll_events) override;
  void OnTurnEnd() override;

 private:
  enum class State : uint8_t { kIdle, kHead, kBody, kWorking, kSending, kFollowing, kLingering };

  // These need the mutex.
  void Enter(State state);
  bool reading() const { return state_ <= State::kBody; }
  bool Advance();
  void ReadRequest();
  void AdmitBody();
  void Dispatch();
  void Refuse(const Error& error);
  void Send(Reply reply);
  bool StartFollower(std::function<void(EventStream&)> follow);
  void Shut();

  // These are the following thread's.
  void Follow(const std::function<void(EventStream&)>& follow);
  bool Write(std::string_view events) override;
  bool Alive() override;

  Site& site_;
  gateway::EventLoop& loop_;
  std::function<void(Connection&)> on_closed_;
  std::mutex mutex_;
  std::condition_variable drained_;
  gateway::Stream stream_;
  RequestReader reader_;
  State state_ = State::kIdle;
  Clock::time_point deadline_;
  Clock::time_point idle_since_;
  Clock::time_point written_at_;
  Persistence persistence_ = Persistence::kClose;
  bool head_only_ = false;
  bool input_ended_ = false;
};

}  // namespace freshet::http
