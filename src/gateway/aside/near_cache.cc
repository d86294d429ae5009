#include "gateway/aside/near_cache.h"

#include <algorithm>

#include "redis/resp.h"

namespace freshet::gateway::aside {

NearCache::NearCache(Context& context)
    : finder_(context.finder()),
      worker_(context.worker()),
      evictions_(finder_.services().evictions()),
      versions_(finder_.services().mirror().versions()) {
  if (const size_t bytes = finder_.services().near_cache_bytes_per_loop()) values_.emplace(bytes);
}

const Value* NearCache::Find(const RuledKey& key) {
  const ValueCache::Entry* entry = values_ ? values_->Find(key.key) : nullptr;
  const bool good = entry != nullptr && worker_.now() < entry->read_at &&
                    entry->evictions == evictions_.Get(entry->slot) &&
                    entry->sequence >= std::max(key.ready_from, versions_.Get(entry->slot));
  return good ? entry->value.get() : nullptr;
}

NearCache::Reading NearCache::Begin(std::string_view key) const {
  return {.evictions = evictions_.Get(KeyVersions::SlotOf(key)),
          .began = worker_.now(),
          .good_until = worker_.now() + finder_.services().config().max_staleness};
}

void NearCache::Limit(Reading& reading, std::string_view ttl_reply) {
  const resp::Token ttl = resp::Cursor(ttl_reply).Next();
  if (ttl.type == ':' && ttl.number == -1) return;
  const auto most =
      std::chrono::floor<std::chrono::milliseconds>(reading.good_until - reading.began);
  reading.good_until =
      reading.began + std::min(most, std::chrono::milliseconds(ttl.type == ':' ? ttl.number : 0));
}

void NearCache::Keep(const Freshness& freshness, const RuledKey& key, const Reading& reading,
                     std::string_view text) {
  if (!values_ || !key.ready() || !finder_.stamps().Vouch(freshness)) return;
  values_->Put({.key = std::string(key.key),
                .value = Value::FromText(text),
                .sequence = finder_.stamps().Sequence(freshness),
                .read_at = reading.good_until,
                .slot = KeyVersions::SlotOf(key.key),
                .evictions = reading.evictions});
}

}  // namespace freshet::gateway::aside
