#include "http/workers.h"

#include <chrono>
#include <utility>

namespace freshet::http {
namespace {

constexpr std::chrono::seconds kWorkerLinger{20};

}  // namespace

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  threads_.clear();
}

void Workers::Run(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (idle_ <= tasks_.size()) {
    threads_.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    threads_.push_back(std::async(std::launch::async, [this] { Work(); }));
    ++idle_;
  }
  tasks_.push_back(std::move(task));
  wake_.notify_one();
}

void Workers::Work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    wake_.wait_for(lock, kWorkerLinger, [this] { return stopping_ || !tasks_.empty(); });
    --idle_;
    if (tasks_.empty()) return;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    ++idle_;
  }
}

}  // namespace freshet::http
