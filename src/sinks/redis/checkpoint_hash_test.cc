#include "sinks/redis/checkpoint_hash.h"

#include <gtest/gtest.h>

namespace freshet::redis {
namespace {

std::optional<Checkpoint> Decode(std::initializer_list<std::string_view> fields) {
  std::string reply;
  resp::AppendCommand(reply, fields);
  return DecodeCheckpoint(resp::Cursor(reply));
}

// Users have these bytes in Redis. Every later version must read them.
TEST(CheckpointHash, ReadsAndWritesFormat1) {
  const std::string copying = "$3\r\ndef\r\n$7\r\nrebuild\r\n$1\r\n7\r\n$0\r\n\r\n";
  const std::string ready = "$3\r\nabc\r\n$5\r\nready\r\n";
  const std::string partial = "$1\r\nt\r\n$5\r\n16385\r\n";
  const Checkpoint read =
      Decode({"format", "1", "stamp", "11 22 33", "position", "opaque", "partial", partial,
              "view:t:{#}", copying, "links:t", ready, "rule:t k", ready, "bypass", "on"})
          .value();
  EXPECT_EQ(read.stamp, (Stamp{11, 22, 33}));
  EXPECT_EQ(read.position, "opaque");
  EXPECT_EQ(read.partial.at("t"), 16385);
  EXPECT_EQ(read.views.at("t:{#}"), (Progress{"def", false, true, {"7", ""}}));
  EXPECT_EQ(read.links.at("t"), (Progress{"abc", true, false, {}}));
  EXPECT_TRUE(read.rules.at("t k").ready);
  EXPECT_TRUE(read.bypassed);

  EXPECT_EQ(read.stamp.Serialize(), "11 22 33");
  EXPECT_EQ(EncodePartial(read.partial), partial);
  EXPECT_EQ(EncodeProgress(read.views.at("t:{#}")), copying);
  EXPECT_EQ(EncodeProgress(read.links.at("t")), ready);
}

TEST(CheckpointHash, RefusesANewerFormatAndDistrustsDamage) {
  EXPECT_THROW(Decode({"format", "2"}), Error);
  EXPECT_FALSE(Decode({"stamp", "1 2 3"}));
  EXPECT_FALSE(Decode({"format", "1", "view:k", "junk"})->views.at("k").ready);
}

}  // namespace
}  // namespace freshet::redis
