#pragma once

#include <cstdint>
#include <deque>
#include <utility>

#include "gateway/aside/load_ledger.h"
#include "sinks/checkpoint.h"

namespace freshet::gateway::aside {

// Tells whether a commit of the pipeline may have come within kLoadMemory. A plain SET may bring a
// value from before such a commit and yet pass for the end of a later load. For one thread.
class RecentChanges {
 public:
  // Call every few seconds, with a commit that has been made by `now`.
  void Sample(Clock::time_point now, const Stamp& stamp);

  // Errs only towards true.
  bool Include(uint64_t epoch, uint64_t sequence) const {
    return old_.epoch != epoch || sequence > old_.sequence;
  }

 private:
  std::deque<std::pair<Clock::time_point, Stamp>> young_;
  Stamp old_;  // The last sample that has come of age.
};

}  // namespace freshet::gateway::aside
