#include "config/config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "config/search.h"
#include "config/units.h"

namespace freshet {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::chrono_literals;

constexpr const char* kServers = "source: mysql://app:pw@db/shop\nredis: redis://cache\n";

Config Parse(const std::string& rest) { return ParseConfig(kServers + rest, "f.yaml"); }

std::string ErrorOf(const std::string& text) {
  try {
    ParseConfig(text, "f.yaml");
  } catch (const Error& error) {
    return error.Describe();
  }
  return "no error";
}

TEST(Config, HasTheDocumentedDefaults) {
  const Config config = Parse("");
  EXPECT_EQ(config.source.Address(), "db:3306");
  EXPECT_EQ(config.redis.Address(), "cache:6379");
  EXPECT_EQ(config.gateway->Address(), "127.0.0.1:6380");
  EXPECT_EQ(config.http->Address(), "127.0.0.1:8380");
  EXPECT_EQ(config.consistency, Consistency::kBounded);
  EXPECT_EQ(config.max_staleness, 2s);
  EXPECT_EQ(config.near_cache_bytes, 0);
}

TEST(Config, ReadsAnEntryHoweverItIsTyped) {
  const Config config = Parse(
      "gateway: OFF\r\nkeys:\r\n  - key: user:{id}\r\n    table:   users  \r\n    as: JSON\r\n"
      "    load: On_Demand\r\n    ttl: 10 M\r\n    refresh_ahead: Yes\r\n    columns: id\r\n"
      "    where: {a: null, b: not_null, c: 'not_null', d: [1, ~]}\r\n");
  EXPECT_FALSE(config.gateway);
  const KeyEntry& entry = config.keys.at(0);
  EXPECT_EQ(entry.key.text, "user:{id}");
  EXPECT_EQ(entry.table.text, "users");
  EXPECT_EQ(entry.table.line, 6);
  EXPECT_EQ(entry.shape, Shape::kJson);
  EXPECT_TRUE(entry.on_demand && entry.refresh_ahead);
  EXPECT_EQ(entry.ttl, 10min);
  EXPECT_EQ(entry.columns.size(), 1);
  EXPECT_TRUE(entry.where.at(0).null);
  EXPECT_TRUE(entry.where.at(1).any_value);
  EXPECT_EQ(entry.where.at(2).values, std::vector<std::string>{"not_null"});
  EXPECT_TRUE(entry.where.at(3).null && entry.where.at(3).values.size() == 1);
}

TEST(Config, AnyPasswordWorksFromTheEnvironment) {
  const std::string password = "p@ss/w:o%41rd #?${x}";
  setenv("FRESHET_TEST_PASSWORD", password.c_str(), 1);
  setenv("FRESHET_TEST_URL", "redis://:a%40b@[::1]:7000/2", 1);
  const Config config = ParseConfig(
      "source: postgresql://app:${FRESHET_TEST_PASSWORD}@db/shop?sslmode=require\n"
      "redis: ${FRESHET_TEST_URL}\nkeys: [{table: t, key: 'usd:$${id}'}]",
      "f.yaml");
  EXPECT_EQ(config.source.password, password);
  EXPECT_EQ(config.source.Address(), "db:5432");
  EXPECT_TRUE(config.source.tls.enabled);
  EXPECT_EQ(config.redis.password, "a@b");
  EXPECT_EQ(config.redis.Address(), "[::1]:7000");
  EXPECT_EQ(config.redis.database, "2");
  EXPECT_EQ(config.keys.at(0).key.text, "usd:${id}");
}

TEST(Config, ErrorsGiveTheLineTheCauseAndTheCure) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"gatway: off", "unknown option `gatway`\n  fix: did you mean `gateway`?"},
      {"redis: redis://other", "`redis` is given twice"},
      {"consistency: strng", "did you mean `strong`?"},
      {"max_staleness: 2", "write a number and one of ms"},
      {"name: ${FRESHET_TEST_UNSET}", "FRESHET_TEST_UNSET is not set"},
      {"name: a:b", "cannot be a `name`"},
      {"http: localhost", "host:port"},
      {"keys: [{key: 'a:{id}'}]", "names no table"},
      {"keys: [{table: t, key: {id}}]", "in quotes"},
      {"keys: [{table: *}]", "not valid YAML"},
      {"keys: [{table: '*', columns: [a]}]", "an entry of its own"},
      {"keys: [{table: t, delete: row}]", "needs `write`"},
      {"keys: [{key: k, query: SELECT 1}]", "`refresh`"},
      {"invalidate: [{table: t}]", "needs a `key`"},
      {"keys: [users]", "write `- table: <name>`"},
      {"keys: [{table: t, where: {a: NOT NULL}}]", "write null or not_null"},
      {"keys: [{table: t, where: {a: []}}]", "no row can match"},
      {"keys: [&a {table: t}, {<<: *a}]", "merge key"},
      {"http: {token: ''}", "`token` is empty"},
      {"search: {url: 'http://h', password: a, password_file: b}", "both given"},
      {"name:\u00A0shop\nhttp: off", "no-break space"},
      {"```\nhttp: off\n```", "code fence"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(ErrorOf(kServers + line), HasSubstr("f.yaml:3: ")) << line;
    EXPECT_THAT(ErrorOf(kServers + line), HasSubstr(message));
  }
  EXPECT_THAT(ErrorOf("# a\rname: b\r"), HasSubstr("line endings"));
  EXPECT_THAT(ErrorOf(""), HasSubstr("`source` is missing"));
  EXPECT_THAT(ErrorOf(std::string(100'000, '[')), HasSubstr("not valid YAML"));
}

TEST(Config, ASmallFileCannotTakeAllMemory) {
  for (const char* text : {",", "{name: a},", "name: a\n---\n, b", "[a]\n]"}) {
    EXPECT_THAT(ErrorOf(text), HasSubstr("not valid YAML")) << text;
  }
  std::string aliases = "data_dir: &a " + std::string(100'000, 'x') + "\nkeys: {columns: [";
  for (int i = 0; i < 400; ++i) aliases += "*a, ";
  EXPECT_THAT(ErrorOf(aliases + "]}"), HasSubstr("larger than 32 MB"));

  std::string full = kServers;
  full.resize(2U << 20, '#');
  EXPECT_EQ(ErrorOf(full), "no error");
  EXPECT_THAT(ErrorOf(full + "#"), HasSubstr("larger than 2 MB"));
}

TEST(Config, AMappingsBooleanTakesAnyCase) {
  const Config config =
      Parse("search: {url: 'http://h', indexes: {table: t, mappings: {a: False, b: 'False'}}}");
  const auto& members = config.search->indexes.at("t").mappings.members;
  EXPECT_EQ(members.at("a"), "false");
  EXPECT_EQ(members.at("b"), "\"False\"");
}

TEST(Config, ErrorsNeverShowAPassword) {
  for (const char* line :
       {"source: mysql://a:hunter2#x@db/shop", "source: mysql://a:hunter2/x@db/shop",
        "source: mysql://a:12/hunter2@db/shop", "source: a:hunter2@db/shop",
        "source: mysql://a:hunter2@db", "source:mysql://a:hunter2@db/shop: x",
        "redis: redis+sentinel://:hunter2@cache", "redis: redis://:12?hunter2@cache"}) {
    EXPECT_THAT(ErrorOf(line), HasSubstr("f.yaml:1: ")) << line;
    EXPECT_THAT(ErrorOf(line), Not(HasSubstr("hunter2")));
  }
}

TEST(Units, TakeAnyCaseAndRefuseTheRest) {
  EXPECT_EQ(ParseDuration("1.5h"), 90min);
  EXPECT_EQ(ParseDuration(" 250 MS "), 250ms);
  EXPECT_EQ(ParseSize("256mb"), 256U << 20);
  for (const char* text : {"", "0s", "-1s", "1e3s", "5 parsecs", "99999999d"}) {
    EXPECT_THROW(ParseDuration(text), Error) << text;
  }
}

}  // namespace
}  // namespace freshet
