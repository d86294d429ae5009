#include "gateway/aside/recent_changes.h"

namespace freshet::gateway::aside {

void RecentChanges::Sample(Clock::time_point now, const Stamp& stamp) {
  young_.emplace_back(now, stamp);
  for (; young_.front().first + kLoadMemory <= now; young_.pop_front()) {
    old_ = young_.front().second;
  }
}

}  // namespace freshet::gateway::aside
