#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>

#include "config/config.h"
#include "core/source.h"
#include "gateway/reads/loader.h"
#include "gateway/reads/query_key.h"
#include "pipeline/mirror.h"

namespace freshet::gateway {

// Counts the DELs of keys, a few keys to a counter, so that what the gateway remembers of a key
// goes with it. That is how an operator gets rid of a row that changed without the log showing it.
class Evictions {
 public:
  uint32_t Get(KeyVersions::Slot slot) const { return counts_[slot % counts_.size()].load(); }
  void Add(KeyVersions::Slot slot) { ++counts_[slot % counts_.size()]; }
  void AddAll() {
    for (std::atomic<uint32_t>& count : counts_) ++count;
  }

 private:
  std::array<std::atomic<uint32_t>, 8192> counts_{};
};

// What the reads of all loops share. For any thread.
class ReadServices {
 public:
  ReadServices(const Config& config, Source& source, Mirror& mirror, size_t loops);

  const Config& config() const { return config_; }
  Mirror& mirror() const { return mirror_; }
  Counters& counters() { return counters_; }
  Loader& loader() { return loader_; }
  Evictions& evictions() { return evictions_; }
  std::deque<QueryKey>& query_keys() { return query_keys_; }  // As Config::queries.
  // Rows and cache-aside values each get this much.
  size_t near_cache_bytes_per_loop() const {
    const bool both = !config_.keys.empty() && !config_.invalidate.empty();
    return config_.near_cache_bytes / loops_ / (both ? 2 : 1);
  }

  // Redis has been flushed through the gateway.
  void AfterFlush();

  // Makes bounded reads see all that was committed before `time`: they go to the database until a
  // barrier shows that Redis has it. For a write that is acknowledged before Mirror::Sync succeeds.
  void RequireAsOf(Clock::time_point time);
  Clock::time_point required_as_of() const { return required_as_of_.load(); }

 private:
  const Config& config_;
  Mirror& mirror_;
  const size_t loops_;
  std::atomic<Clock::time_point> required_as_of_{Clock::time_point::min()};
  Counters counters_;
  Evictions evictions_;
  Loader loader_;
  std::deque<QueryKey> query_keys_;
};

}  // namespace freshet::gateway
