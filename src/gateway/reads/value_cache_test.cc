#include "gateway/reads/value_cache.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>

namespace freshet::gateway {
namespace {

TEST(ValueCache, StaysInBoundsAndNeverReturnsAnOldValue) {
  constexpr size_t kBytes = 20'000;
  ValueCache cache(kBytes);
  std::map<std::string, ValuePtr> latest;
  std::mt19937 random(7);
  int hits = 0;
  for (int step = 0; step < 20'000; ++step) {
    const std::string key = std::to_string(random() % 60);
    if (const ValueCache::Entry* entry = cache.Find(key)) {
      ASSERT_EQ(entry->value, latest[key]);
      ++hits;
    }
    if (const ValueCache::Entry* entry = cache.Next()) {
      ASSERT_EQ(entry->value, latest[entry->key]);
    }
    // Some of these are too large to keep.
    latest[key] = Value::FromText(std::string(random() % 3000, 'x'));
    cache.Put({.key = key, .value = latest[key]});
    ASSERT_LE(cache.bytes(), kBytes);
  }
  EXPECT_GT(hits, 1000);
}

TEST(ValueCache, KeepsAKeyInUseThroughAScan) {
  ValueCache cache(20'000);
  cache.Put({.key = "hot", .value = Value::FromText("v")});
  for (int i = 0; i < 1000; ++i) {
    ASSERT_NE(cache.Find("hot"), nullptr);
    cache.Put({.key = std::to_string(i), .value = Value::Absent()});
  }
  EXPECT_EQ(cache.Find("0"), nullptr);
}

}  // namespace
}  // namespace freshet::gateway
