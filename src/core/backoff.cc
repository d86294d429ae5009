#include "core/backoff.h"

#include <algorithm>
#include <thread>

#include "core/text.h"

namespace freshet {

bool Backoff::Pause() {
  if (Clock::now() + pause_ > deadline_) return false;
  std::this_thread::sleep_for(pause_ - (pause_ * (Hash(RandomToken()) % 50) / 100));
  pause_ = std::min(pause_ * 2, longest_);
  return true;
}

}  // namespace freshet
