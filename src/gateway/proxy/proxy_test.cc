#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "gateway/proxy/acl_user.h"
#include "gateway/proxy/reply_queue.h"
#include "gateway/proxy/request_parser.h"

namespace freshet::gateway {
namespace {

using resp::Parsed;
using ::testing::ElementsAre;
using Words = std::vector<std::string>;

std::string Encoded(const Words& words) {
  std::string wire;
  resp::AppendHead(wire, '*', static_cast<int64_t>(words.size()));
  for (const std::string& word : words) resp::AppendBulk(wire, word);
  return wire;
}

StoredCommand Made(const CommandInfo& info, const Words& words) {
  const std::string wire = Encoded(words);
  Command command{.info = &info};
  size_t size = 0;
  RequestParser().Parse(wire, command, size);
  FindKeys(command);
  return StoredCommand(command);
}

Words KeysFor(const KeySpec& spec, const Words& words) {
  const CommandInfo info{.key_specs = {spec}};
  const StoredCommand command = Made(info, words);
  Words keys;
  keys.reserve(command->keys.size());
  for (size_t i = 0; i < command->keys.size(); ++i) keys.emplace_back(command->key(i));
  return keys;
}

TEST(RequestParser, ReadsARequestFromEveryPrefixAndAnyAddress) {
  EXPECT_TRUE(rc::check([](const Words& words) {
    const std::string wire = Encoded(words);
    RequestParser parser;
    Command command;
    size_t size = 0;
    for (size_t cut = 0; cut < wire.size(); ++cut) {
      RC_ASSERT(parser.Parse(wire.substr(0, cut), command, size) == Parsed::kNeedMore);
    }
    const std::string longer = wire + "*1\r\n";
    RC_ASSERT(parser.Parse(longer, command, size) == Parsed::kDone);
    RC_ASSERT(size == wire.size());
    RC_ASSERT(Words(command.args.begin(), command.args.end()) == words);
  }));
}

TEST(RequestParser, ReadsInlineQuoting) {
  RequestParser parser;
  Command command;
  size_t size = 0;
  ASSERT_EQ(parser.Parse(R"( set a"b c" '\'\n' "\x41\xZ\t" "")"
                         "\r\nnext",
                         command, size),
            Parsed::kDone);
  EXPECT_THAT(command.args, ElementsAre("set", "ab c", "'\\n", "AxZ\t", ""));
  EXPECT_EQ(RequestParser().Parse("get \"a\"b\n", command, size), Parsed::kMalformed);
}

TEST(FindKeys, FollowsEachKindOfSpec) {
  EXPECT_THAT(KeysFor({.begin = 1, .last = -1, .step = 2}, {"mset", "a", "1", "b", "2"}),
              ElementsAre("a", "b"));
  EXPECT_THAT(KeysFor({.begin = 1, .last = -2}, {"blpop", "a", "b", "0"}), ElementsAre("a", "b"));
  EXPECT_THAT(KeysFor({.begin = 1, .keyword = "streams", .last = -1, .limit = 2},
                      {"xread", "COUNT", "1", "STREAMS", "a", "b", "0", "0"}),
              ElementsAre("a", "b"));
  const KeySpec counted{.begin = 2, .count_at = 0, .first = 1};
  EXPECT_THAT(KeysFor(counted, {"eval", "s", "1", "a", "x"}), ElementsAre("a"));
  EXPECT_THAT(KeysFor(counted, {"eval", "s", "2000000000", "a"}), ElementsAre("a"));
  EXPECT_THAT(KeysFor(counted, {"eval", "s", "-1", "a"}), ElementsAre());
}

TEST(ReplyQueue, KeepsTheOrderOfTheCommands) {
  EXPECT_TRUE(rc::check([](const std::vector<bool>& silent, unsigned seed) {
    std::string out;
    std::string expected;
    ReplyQueue queue(out);
    std::vector<ReplyQueue::Ticket> tickets;
    for (const bool drop : silent) {
      tickets.push_back(queue.Reserve(drop));
      if (!drop) expected += std::to_string(tickets.back()) + ",";
    }
    std::shuffle(tickets.begin(), tickets.end(), std::mt19937(seed));
    for (const auto ticket : tickets) queue.Fill(ticket, std::to_string(ticket) + ",");
    RC_ASSERT(out == expected);
    RC_ASSERT(queue.size() + queue.early_bytes() == 0U);
  }));
}

// Whether a verdict on `command a` is taken to hold for `command b`.
bool SharesVerdict(std::string_view rules, bool writes, const std::string& a,
                   const std::string& b) {
  const CommandInfo info{.name = "cmd", .key_specs = {{.written = writes, .begin = 1}}};
  AclUser user;
  user.SetRules(rules);
  user.Remember(*Made(info, {"cmd", a}), "");
  return user.Verdict(*Made(info, {"cmd", b})).has_value();
}

TEST(AclUser, SharesAVerdictOnlyBetweenKeysThatTheRulesTreatAlike) {
  EXPECT_TRUE(SharesVerdict("on ~p:* -@all +cmd", true, "p:1", "p:2"));
  EXPECT_TRUE(SharesVerdict("on %R~p:* -@all +cmd", false, "p:1", "p:2"));
  EXPECT_FALSE(SharesVerdict("on %R~p:* ~p:1 -@all +cmd", true, "p:1", "p:2"));
  EXPECT_FALSE(SharesVerdict("on ~p:* +@all", false, "p:1", "q:1"));
  EXPECT_FALSE(SharesVerdict("on ~p:[1]* +@all", false, "p:1", "p:[1]"));
  EXPECT_FALSE(SharesVerdict("on ~* -@all +cmd|p:1", false, "p:1", "p:2"));
  EXPECT_FALSE(SharesVerdict("on ~* -@all (~p:1 +cmd)", false, "p:1", "p:2"));
  EXPECT_FALSE(SharesVerdict("", false, "p:1", "p:2"));
}

TEST(AclUser, GrantsByTheLastRuleThatApplies) {
  const CommandInfo info{.name = "get", .key_specs = {{.begin = 1}}, .categories = {"@read"}};
  const auto grants = [&](std::string_view rules) {
    AclUser user;
    user.SetRules(rules);
    return user.Grants(*Made(info, {"get", "p:1"}));
  };
  EXPECT_TRUE(grants("~p:* -@all +@read"));
  EXPECT_TRUE(grants("~* +@all -@read +get"));
  EXPECT_FALSE(grants("~* -@all +@read -get"));
  EXPECT_FALSE(grants("~* -@all +get|p:2"));
  EXPECT_FALSE(grants("%W~p:* ~q:* +@all"));
}

TEST(AclUser, KnowsWhoCanLogIn) {
  AclUser user;
  const std::string abc = "#ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  user.SetRules("on " + abc);
  EXPECT_TRUE(user.Accepts("abc"));
  EXPECT_FALSE(user.Accepts("abd"));
  EXPECT_FALSE(user.Accepts(std::nullopt));
  user.SetRules("off " + abc);
  EXPECT_FALSE(user.Accepts("abc"));
  user.SetRules("on nopass");
  EXPECT_TRUE(user.Accepts(std::nullopt));
}

}  // namespace
}  // namespace freshet::gateway
