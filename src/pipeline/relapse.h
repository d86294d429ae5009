#pragma once

#include <chrono>
#include <optional>

#include "core/error.h"
#include "core/time.h"

namespace freshet {

// A failure that every session meets, but only after a while: a huge row, say. Each session looks
// healthy until then, and the pipeline is stalled all the same.
class Relapse {
 public:
  // `lasted` is how long the session ran, or zero if none had begun.
  void NoteFailure(const Error& error, Clock::duration lasted, Clock::time_point now) {
    const bool again = failure_ && failure_->cause() == error.cause();
    const bool soon = lasted > Clock::duration() && lasted < kLongestSession;
    failure_ = error;
    failed_at_ = now;
    expected_until_ = again && soon ? now + (2 * lasted) + kRestart : now;
  }

  // The sink holds all that was committed before `as_of`, with every table built.
  void NoteWhole(Clock::time_point as_of) {
    if (as_of > failed_at_) failure_.reset();
  }

  // The failure, until a session has caught up, or has well outlived the last.
  std::optional<Error> Expected(Clock::time_point now) const {
    return now < expected_until_ ? failure_ : std::nullopt;
  }

 private:
  static constexpr std::chrono::minutes kLongestSession{2};
  static constexpr std::chrono::seconds kRestart{1};

  std::optional<Error> failure_;
  Clock::time_point failed_at_;
  Clock::time_point expected_until_;
};

}  // namespace freshet
