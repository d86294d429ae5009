#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/proxy/mailbox.h"

namespace freshet::gateway {

// Something with a socket on an EventLoop.
class Watcher {
 public:
  virtual ~Watcher() = default;

  virtual void OnEvents(uint32_t epoll_events) = 0;
  // Called once at the end of the turn, however often it was scheduled.
  virtual void OnTurnEnd() = 0;

 private:
  friend class EventLoop;
  bool scheduled_ = false;
};

// One thread's epoll loop. A turn reads every socket that is ready and only then writes, so that
// all that a turn brings for one peer goes out in one system call. That is most of the proxy's
// speed, and it needs an end of the turn, which libraries built on completions do not expose.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  // Runs until Stop(), and calls `before_writes` at least once in each turn.
  void Run(const Task& before_writes);
  void Stop() { stopped_ = true; }

  // Closing the descriptor ends the watch.
  void Watch(int fd, Watcher& watcher, uint32_t epoll_events, bool known) const;
  void Schedule(Watcher& watcher) {
    if (watcher.scheduled_) return;
    watcher.scheduled_ = true;
    scheduled_.push_back(&watcher);
  }
  // Destroys a watcher, or the owner of some, once nothing in this turn can refer to it.
  void Retire(std::shared_ptr<void> watcher) { retired_.push_back(std::move(watcher)); }

  void After(Clock::duration delay, Task task);
  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }
  // Posts `task`. On a loop's thread that waits for the end of the turn, so that the other loop is
  // woken once for all that the turn has for it.
  static void Relay(const std::shared_ptr<Mailbox>& to, Task task);

  Clock::time_point now() const { return now_; }
  void ReadClock() { now_ = Clock::now(); }

 private:
  int MillisecondsToNextTimer() const;
  void RunPosted();
  void RunTimers();
  void EndTurn(const Task& before_writes);

  int epoll_;
  bool stopped_ = false;
  Clock::time_point now_ = Clock::now();
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::vector<Task> posted_;
  std::multimap<Clock::time_point, Task> timers_;
  std::vector<Watcher*> scheduled_;
  std::vector<Watcher*> ending_;
  std::vector<std::shared_ptr<void>> retired_;
  std::map<std::shared_ptr<Mailbox>, std::vector<Task>> relayed_;
};

// How many loops a listener runs.
size_t LoopCount();

}  // namespace freshet::gateway
