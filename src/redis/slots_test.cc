#include "redis/slots.h"

#include <gtest/gtest.h>

#include "redis/anchors.h"
#include "redis/directory.h"

namespace freshet::redis {
namespace {

TEST(SlotOf, FollowsTheRulesForHashTags) {
  EXPECT_EQ(SlotOf("123456789"), 0x31C3);
  EXPECT_EQ(SlotOf("{user1000}.following"), SlotOf("user1000"));
  EXPECT_EQ(SlotOf("foo{{bar}}zap"), SlotOf("{bar"));
  EXPECT_EQ(SlotOf("foo{bar}{zap}"), SlotOf("bar"));
  EXPECT_NE(SlotOf("foo{}{bar}"), SlotOf("bar"));
}

TEST(TagOf, PutsAnyKeyIntoEachSlot) {
  for (Slot slot = 0; slot < kSlots; ++slot) {
    ASSERT_EQ(SlotOf("freshet:" + std::string(TagOf(slot)) + "{other}"), slot);
  }
}

// Users have these bytes in Redis.
TEST(Anchors, KeepTheirStoredForm) {
  EXPECT_EQ(AnchorKey("freshet:a:checkpoint", 0), "freshet:a:checkpoint:node:{3560}");
  EXPECT_EQ(EncodeAnchors({7, 16383}), "7 16383");
  EXPECT_EQ(DecodeAnchors("7 x 16384 16383"), (std::vector<Slot>{7, 16383}));
}

TEST(Redirect, ReadsEachFormOfAddress) {
  const Host from{"here", 1};
  EXPECT_EQ(Redirect::Parse("-MOVED 5 ::1:7000\r\n", from).value().host, (Host{"::1", 7000}));
  const Redirect ask = Redirect::Parse("-ASK 16383 :7001\r\n", from).value();
  EXPECT_TRUE(ask.ask);
  EXPECT_EQ(ask.slot, 16383);
  EXPECT_EQ(ask.host, (Host{"here", 7001}));
  for (const char* reply : {"-MOVED 16384 a:1\r\n", "-MOVED 1 7000\r\n", "-ASK 1\r\n", "+OK\r\n"}) {
    EXPECT_FALSE(Redirect::Parse(reply, from)) << reply;
  }
}

TEST(ParseClusterSlots, ReadsOwnersAndRefusesSlotsThatDoNotExist) {
  const auto parse = [](const std::string& last) {
    const std::string reply =
        "*2\r\n*4\r\n:0\r\n:9\r\n*2\r\n$1\r\na\r\n:1\r\n*2\r\n$1\r\nr\r\n:2\r\n*3\r\n:10\r\n:" +
        last + "\r\n*2\r\n$-1\r\n:3\r\n";
    return ParseClusterSlots(resp::Cursor(reply), {"asked", 9});
  };
  const Layout layout = parse("16383");
  EXPECT_EQ(layout.OwnerOf(9), (Host{"a", 1}));
  EXPECT_EQ(layout.OwnerOf(10), (Host{"asked", 3}));
  EXPECT_EQ(layout.replicas, (std::vector<Host>{{"r", 2}}));
  EXPECT_TRUE(parse("16384").primaries.empty());
}

}  // namespace
}  // namespace freshet::redis
