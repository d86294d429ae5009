#pragma once

#include <functional>
#include <mutex>
#include <vector>

namespace freshet::gateway {

using Task = std::function<void()>;

// How any thread gets work onto one event loop. It is shared, so that it can outlive the loop.
class Mailbox {
 public:
  Mailbox();
  ~Mailbox();
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;

  // Runs `task` on the loop, after those posted before it. Never, if the loop has stopped.
  void Post(Task task);
  // The same for each of `tasks`, which it empties.
  void PostAll(std::vector<Task>& tasks);

  // For the loop: readable while there are tasks, and the tasks.
  int fd() const { return fd_; }
  void TakeAll(std::vector<Task>& tasks);

 private:
  int fd_;
  std::mutex mutex_;
  std::vector<Task> tasks_;
};

}  // namespace freshet::gateway
