#include "gateway/reads/read_services.h"

namespace freshet::gateway {

ReadServices::ReadServices(const Config& config, Source& source, Mirror& mirror, size_t loops)
    : config_(config), mirror_(mirror), loops_(loops), loader_(source, mirror, counters_) {
  for (const QueryEntry& entry : config.queries) {
    query_keys_.emplace_back(config, entry, source, mirror);
  }
}

void ReadServices::AfterFlush() {
  evictions_.AddAll();
  for (QueryKey& key : query_keys_) key.Renew();
  // The pipeline finds its checkpoint gone at its next barrier, and rebuilds.
  mirror_.Sync(SyncDepth::kLog, [](bool) {});
}

void ReadServices::RequireAsOf(Clock::time_point time) {
  Clock::time_point required = required_as_of_.load();
  while (required < time && !required_as_of_.compare_exchange_weak(required, time)) {
  }
}

}  // namespace freshet::gateway
