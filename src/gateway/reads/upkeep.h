#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/reads/finder.h"

namespace freshet::gateway {

// Looks after the lives of mapped keys in Redis, for one loop: renews those that are being read,
// and brings back those that must not be missing.
class Upkeep {
 public:
  explicit Upkeep(Finder& finder) : finder_(finder), worker_(finder.worker()) {}

  // The key's value is being read.
  void NoteRead(const Target& target) {
    if (target.view != nullptr && target.view->entry.ttl.count() > 0) RenewIfDue(target);
  }

  // A client is about to delete the key, or has just done so.
  void BeforeDelete(const Target& target);
  void AfterDelete(const Target& target);
  // A client has changed when the key expires.
  void AfterExpire(const Target& target);
  void AfterFlush();

  // A tracking client has been told of a key that Redis may not hold, as of `sequence`. Redis sends
  // no invalidation for a row that changes without its key, so this makes it send one.
  void NoteTracked(const Target& target, uint64_t sequence);

  void EndTurn();

 private:
  // When a key's ttl need next be looked at. A key that loses its place is only looked at sooner.
  struct Check {
    uint32_t key_hash = 0;
    uint32_t due_tick = 0;
  };

  void RenewIfDue(const Target& target);
  void AskTtl(std::string_view key, std::function<void(std::chrono::milliseconds)> done);
  void WatchTracked();
  void Invalidate(const std::vector<std::string>& keys);

  Finder& finder_;
  Worker& worker_;
  std::vector<Check> checks_;
  std::minstd_rand random_{std::random_device{}()};
  std::vector<std::string> reloads_;
  absl::flat_hash_map<std::string, uint64_t> tracked_;
  bool watching_ = false;
};

}  // namespace freshet::gateway
