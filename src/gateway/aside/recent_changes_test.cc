#include "gateway/aside/recent_changes.h"

#include <gtest/gtest.h>

namespace freshet::gateway::aside {
namespace {

TEST(RecentChanges, ACommitIsRecentForAMinuteAndInAnotherEpoch) {
  constexpr uint64_t kEpoch = 7;
  RecentChanges recent;
  // Commit n is made in second n.
  for (uint64_t second = 1; second <= 200; ++second) {
    recent.Sample(Clock::time_point() + std::chrono::seconds(second), {1, kEpoch, second});
    for (uint64_t commit = 1; commit <= second + 1; ++commit) {
      ASSERT_EQ(recent.Include(kEpoch, commit), commit + 60 > second) << second << " " << commit;
      ASSERT_TRUE(recent.Include(kEpoch + 1, commit));
    }
  }
}

}  // namespace
}  // namespace freshet::gateway::aside
