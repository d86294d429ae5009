#pragma once

#include <cstdint>
#include <optional>

#include "gateway/aside/context.h"
#include "gateway/reads/value_cache.h"

namespace freshet::gateway::aside {

// One loop's copies of cache-aside values. The log ends a copy as it does a row's. But these keys
// also expire, and are deleted by other processes, so none is kept past its key's ttl or for longer
// than max_staleness.
class NearCache {
 public:
  // What is noted before a key is read from Redis.
  struct Reading {
    uint32_t evictions = 0;
    Clock::time_point began;
    Clock::time_point good_until;
  };

  explicit NearCache(Context& context);

  bool enabled() const { return values_.has_value(); }

  // For a key that Context::MayRead(). Null if there is no good copy; valid until the next Keep().
  const Value* Find(const RuledKey& key);

  Reading Begin(std::string_view key) const;
  // Takes in the reply to PTTL.
  static void Limit(Reading& reading, std::string_view ttl_reply);
  // For a value that was read beside the stamp.
  void Keep(const Freshness& freshness, const RuledKey& key, const Reading& reading,
            std::string_view text);

 private:
  Finder& finder_;
  Worker& worker_;
  Evictions& evictions_;
  const KeyVersions& versions_;
  std::optional<ValueCache> values_;  // An entry's `read_at` is when it runs out.
};

}  // namespace freshet::gateway::aside
