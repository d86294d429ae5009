#include <gtest/gtest.h>

#include "config/config.h"

namespace freshet {
namespace {

TEST(RedisUrl, NamesSentinelsTheMasterAndTheDatabase) {
  const Endpoint redis = ParseRedisUrl("rediss+sentinel://u:p@a,b:1/cache/3");
  EXPECT_TRUE(redis.tls.enabled);
  EXPECT_EQ(redis.Hosts(), (std::vector<Host>{{"a", 26379}, {"b", 1}}));
  EXPECT_EQ(redis.options.at("master"), "cache");
  EXPECT_EQ(redis.database, "3");
  EXPECT_EQ(ParseRedisUrl("valkey+sentinel://a/cache").database, "0");
}

TEST(RedisUrl, AsksForTlsByItsScheme) {
  EXPECT_TRUE(ParseRedisUrl("valkeys://a").tls.enabled);
  EXPECT_FALSE(ParseRedisUrl("a,b").tls.enabled);
  for (const char* url : {"http://a", "redis+sentinel://a", "redis://a?master=x", "redis://a/x"}) {
    EXPECT_THROW(ParseRedisUrl(url), Error) << url;
  }
}

TEST(RedisSection, RefusesASentinelLoginWithoutSentinel) {
  const std::string text = "source: mysql://a@db/shop\nredis: {sentinel_user: u, url: ";
  EXPECT_THROW(ParseConfig(text + "'redis://a'}", "f.yaml"), Error);
  const Config config = ParseConfig(text + "'redis+sentinel://a/m'}", "f.yaml");
  EXPECT_EQ(config.redis.options.at("sentinel_user"), "u");
}

}  // namespace
}  // namespace freshet
