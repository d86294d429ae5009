#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/error.h"

namespace freshet::http {

// Connections that handlers take turns with. It grows to as many as were ever in use at once, up
// to `most_idle`. Thread-safe.
template <typename T>
class Pool {
 public:
  using Opener = std::function<std::unique_ptr<T>()>;

  Pool(size_t most_idle, Opener open) : most_idle_(most_idle), open_(std::move(open)) {}

  // `work` must be safe to repeat: an idle connection may have been closed by its server, and then
  // a new one is tried. A connection on which `work` throws is not used again.
  template <typename Work>
  auto Use(const Work& work) {
    if (std::unique_ptr<T> idle = TakeIdle()) {
      try {
        return Run(std::move(idle), work);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kUnavailable) throw;
      }
    }
    return Run(open_(), work);
  }

 private:
  std::unique_ptr<T> TakeIdle() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<T> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  template <typename Work>
  auto Run(std::unique_ptr<T> connection, const Work& work) {
    auto result = work(*connection);
    const std::lock_guard lock(mutex_);
    if (idle_.size() < most_idle_) idle_.push_back(std::move(connection));
    return result;
  }

  size_t most_idle_;
  Opener open_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace freshet::http
