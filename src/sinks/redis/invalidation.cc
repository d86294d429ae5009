#include "sinks/redis/invalidation.h"

#include "core/text.h"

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

void Invalidation::ReadGeneration(resp::Cursor checkpoint) {
  for (int64_t left = checkpoint.Next().number / 2; left > 0; --left) {
    const std::string_view field = checkpoint.Next().text;
    const std::string_view value = checkpoint.Next().text;
    if (field == "leases") generation_ = value;
  }
}

const std::string& Invalidation::NewGeneration() { return generation_ = RandomToken(); }

void Invalidation::Add(TransactionChain& chain, const View& rule, std::string_view key) const {
  if (rule.entry.style == CacheStyle::kRockscache) {
    chain.Command({"EVAL", kTagAsDeleted, "1", key});
    return;
  }
  // RENAME would save the copy, but is an error for an absent key.
  const std::string stale = names_.Stale(generation_, key);
  chain.Command({"COPY", key, stale, "REPLACE"});
  chain.Command({"PEXPIRE", stale, stale_life_, "LT"});
  chain.Command({"DEL", key, names_.Lease(key), names_.Unchanged(key)});
}

}  // namespace freshet::redis
