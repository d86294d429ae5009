#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <mutex>

namespace freshet::http {

// Threads for work that may block. Each task gets one at once, so its callers set the bound, and a
// thread ends when it has been idle for a while. Thread-safe.
class Workers {
 public:
  Workers() = default;
  // Waits for all tasks.
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  // `task` must not throw. Throws std::system_error, without running it, if there is no thread.
  void Run(std::function<void()> task);

 private:
  void Work();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  size_t idle_ = 0;
  bool stopping_ = false;
  std::list<std::future<void>> threads_;
};

}  // namespace freshet::http
