#include "sinks/checkpoint.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/error.h"

namespace freshet {
namespace {

RC_GTEST_PROP(Checkpoint, AnyBytesSurviveItsText,
              (const std::string& position, const std::string& name, const Key& cursor,
               uint64_t number, bool sweep)) {
  const Progress progress{.definition = name, .sweep = sweep, .cursor = cursor};
  const Checkpoint checkpoint{.stamp = {number, 2, 3},
                              .position = position,
                              .partial = {{name, number}},
                              .views = {{name, progress}},
                              .links = {{position, progress}},
                              .feeds = {{name, {.ready = true}}},
                              .ahead = number};
  RC_ASSERT(Checkpoint::Parse(checkpoint.Serialize()) == checkpoint);
}

TEST(Checkpoint, FormatOneStaysReadable) {
  const Checkpoint stored = Checkpoint::Parse(
      "freshet-checkpoint 1 \nat 1%202%203 here 4 \npartial t 5 \nfeed t abc copy a%20b  \n");
  EXPECT_EQ(stored, (Checkpoint{.stamp = {1, 2, 3},
                                .position = "here",
                                .partial = {{"t", 5}},
                                .feeds = {{"t", {.definition = "abc", .cursor = {"a b", ""}}}},
                                .ahead = 4}));
}

TEST(Checkpoint, ALaterFormatIsRefused) {
  EXPECT_THROW(Checkpoint::Parse("freshet-checkpoint 2 \n"), Error);
}

}  // namespace
}  // namespace freshet
