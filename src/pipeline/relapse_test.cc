#include "pipeline/relapse.h"

#include <gtest/gtest.h>

namespace freshet {
namespace {

using namespace std::chrono_literals;

TEST(Relapse, IsExpectedOnlyOfAFailureThatKeepsEndingSessions) {
  const Error huge(ErrorKind::kConfig, "a row is too large", "");
  const Clock::time_point start = Clock::now();
  Relapse relapse;
  relapse.NoteFailure(huge, 5s, start);
  EXPECT_FALSE(relapse.Expected(start));
  relapse.NoteFailure(huge, 5s, start + 5s);
  EXPECT_EQ(relapse.Expected(start + 12s).value().cause(), huge.cause());
  EXPECT_FALSE(relapse.Expected(start + 20s));

  relapse.NoteWhole(start + 4s);
  EXPECT_TRUE(relapse.Expected(start + 6s));
  relapse.NoteWhole(start + 6s);
  EXPECT_FALSE(relapse.Expected(start + 6s));

  // A server that was down, and a connection that is lost now and then.
  for (const Clock::duration lasted : {Clock::duration(), Clock::duration(1h)}) {
    relapse.NoteFailure(huge, lasted, start + 7s);
    relapse.NoteFailure(huge, lasted, start + 7s);
    EXPECT_FALSE(relapse.Expected(start + 7s));
  }
}

}  // namespace
}  // namespace freshet
