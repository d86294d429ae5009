#pragma once

#include <chrono>

#include "core/time.h"

namespace freshet {

// Sleeps between the tries of one thing: for pauses that double, with jitter.
class Backoff {
 public:
  static constexpr std::chrono::seconds kPatience{10};

  Backoff(std::chrono::milliseconds first, std::chrono::milliseconds longest)
      : pause_(first), longest_(longest) {}

  // False, at once, when it has gone on for kPatience.
  bool Pause();

 private:
  Clock::time_point deadline_ = Clock::now() + kPatience;
  std::chrono::milliseconds pause_;
  std::chrono::milliseconds longest_;
};

}  // namespace freshet
