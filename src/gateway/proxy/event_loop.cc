#include "gateway/proxy/event_loop.h"

#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

namespace freshet::gateway {
namespace {

thread_local EventLoop* running_loop = nullptr;

}  // namespace

// Half the processors: the rest are for the pipeline and for SQL. Each loop of the gateway has its
// own connections and its own share of the near cache, and a few can feed any one Redis.
size_t LoopCount() {
  cpu_set_t usable;
  if (sched_getaffinity(0, sizeof usable, &usable) != 0) return 1;
  return static_cast<size_t>(std::clamp(CPU_COUNT(&usable) / 2, 1, 8));
}

EventLoop::EventLoop() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  epoll_event event{.events = EPOLLIN, .data = {.ptr = nullptr}};
  epoll_ctl(epoll_, EPOLL_CTL_ADD, mailbox_->fd(), &event);
}

EventLoop::~EventLoop() { close(epoll_); }

void EventLoop::Run(const Task& before_writes) {
  running_loop = this;
  std::array<epoll_event, 256> events{};
  for (EndTurn(before_writes); !stopped_; EndTurn(before_writes)) {
    const int ready = epoll_wait(epoll_, events.data(), events.size(), MillisecondsToNextTimer());
    ReadClock();
    for (int i = 0; i < ready; ++i) {
      if (auto* watcher = static_cast<Watcher*>(events[i].data.ptr)) {
        watcher->OnEvents(events[i].events);
      } else {
        RunPosted();
      }
    }
    RunTimers();
  }
  running_loop = nullptr;
}

void EventLoop::Relay(const std::shared_ptr<Mailbox>& to, Task task) {
  if (running_loop == nullptr) {
    to->Post(std::move(task));
  } else {
    running_loop->relayed_[to].push_back(std::move(task));
  }
}

void EventLoop::Watch(int fd, Watcher& watcher, uint32_t epoll_events, bool known) const {
  epoll_event event{.events = epoll_events, .data = {.ptr = &watcher}};
  epoll_ctl(epoll_, known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event);
}

void EventLoop::After(Clock::duration delay, Task task) {
  timers_.emplace(now_ + delay, std::move(task));
}

int EventLoop::MillisecondsToNextTimer() const {
  if (timers_.empty()) return -1;
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->first - now_);
  return static_cast<int>(std::clamp<int64_t>(wait.count(), 0, 60'000));
}

void EventLoop::RunPosted() {
  mailbox_->TakeAll(posted_);
  ReadClock();
  for (const Task& task : posted_) task();
  posted_.clear();
}

void EventLoop::RunTimers() {
  // Not those that a timer sets for now: they would keep the turn from ending.
  for (size_t left = timers_.size(); left > 0 && timers_.begin()->first <= now_; --left) {
    timers_.extract(timers_.begin()).mapped()();
  }
}

void EventLoop::EndTurn(const Task& before_writes) {
  for (before_writes(); !scheduled_.empty(); before_writes()) {
    ending_.swap(scheduled_);
    for (Watcher* watcher : ending_) {
      watcher->scheduled_ = false;
      watcher->OnTurnEnd();
    }
    ending_.clear();
  }
  for (auto& [mailbox, tasks] : relayed_) mailbox->PostAll(tasks);
  retired_.clear();
}

}  // namespace freshet::gateway
