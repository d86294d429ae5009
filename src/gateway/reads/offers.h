#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "pipeline/mirror.h"

namespace freshet::gateway {

// Hands loaded rows to the pipeline: the first at once, and those that follow it closely together.
// Each hand-over costs a barrier and a commit, however many rows it has. For any thread.
class Offers {
 public:
  explicit Offers(Mirror& mirror);

  void Add(Fill fill);

 private:
  void Work(const std::stop_token& stop);

  Mirror& mirror_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<Fill> held_;
  bool holding_ = false;
  std::jthread thread_;
};

}  // namespace freshet::gateway
