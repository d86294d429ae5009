#include "sinks/redis/invalidation.h"

#include "core/text.h"

namespace freshet::redis {

void Invalidation::ReadGeneration(resp::Cursor checkpoint) {
  const std::string_view stored = resp::FieldIn(checkpoint, "leases");
  if (!stored.empty()) generation_ = stored;
}

const std::string& Invalidation::NewGeneration() { return generation_ = RandomToken(); }

void Invalidation::Add(Chain& chain, const View& rule, std::string_view key) const {
  if (rule.entry.style == CacheStyle::kRockscache) {
    chain.Script(kTagAsDeleted, key, "");
    return;
  }
  const std::string stale = names_.Stale(generation_, key);
  if (cluster_) {
    // While their slot moves these run one by one, so the loads are voided before the key goes.
    chain.Command({"DEL", names_.Lease(key)});
    chain.Command({"DEL", names_.Unchanged(key)});
    chain.Script(kKeepStaleCopy, key, stale);
    chain.Command({"DEL", key});
    return;
  }
  // RENAME would save the copy, but is an error for an absent key.
  chain.Command({"COPY", key, stale, "REPLACE"});
  chain.Command({"PEXPIRE", stale, stale_life_, "LT"});
  chain.Command({"DEL", key, names_.Lease(key), names_.Unchanged(key)});
}

}  // namespace freshet::redis
