#include "sinks/redis/invalidation.h"

namespace freshet::redis {
namespace {

// The library serves the old value while one caller loads the new, and stores that only for the
// owner of the lock.
constexpr std::string_view kTagAsDeleted =
    "if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then return redis.call('DEL', KEYS[1]) end "
    "redis.call('HSET', KEYS[1], 'lockUntil', 0) "
    "redis.call('HDEL', KEYS[1], 'lockOwner') "
    "return redis.call('EXPIRE', KEYS[1], 10)";

}  // namespace

void Invalidate(TransactionChain& chain, const std::string& own_prefix, const View& rule,
                std::string_view key) {
  if (rule.entry.style == CacheStyle::kRockscache) {
    chain.Command({"EVAL", kTagAsDeleted, "1", key});
  } else {
    chain.Extend({"DEL"}, {key, own_prefix + "lease:" + std::string(key)});
  }
}

}  // namespace freshet::redis
