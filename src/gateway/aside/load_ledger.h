#pragma once

#include <absl/container/flat_hash_map.h>

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "gateway/proxy/handler.h"

namespace freshet::gateway::aside {

// A load that began with a plain GET is taken to have ended after this long.
inline constexpr std::chrono::milliseconds kLoadTimeout{10'000};
// And is forgotten altogether after this long.
inline constexpr std::chrono::milliseconds kLoadMemory{60'000};

// The misses that this process has answered and no SET has followed. Redis keeps the count that
// matters, but cannot count a miss while it is down, and may lose a count to eviction or a flush.
// The SET of such a load would pass for another's, so each SET tells Redis what is known here.
// For any thread.
class LoadLedger {
 public:
  static constexpr size_t kMaxKeys = 400'000;

  struct Known {
    std::string count_id;  // Of the count in Redis that took `counted`.
    uint32_t counted = 0;
    uint32_t uncounted = 0;
  };

  void NoteCounted(std::string_view key, std::string_view count_id, Clock::time_point now);
  void NoteUncounted(std::string_view key, uint32_t loads, Clock::time_point now);

  // A SET has come. Returns the loads that it may end, and leaves the uncounted ones to the caller.
  Known Take(std::string_view key, Clock::time_point now);

  // Redis has been told of the loads in a count that it had lost.
  void NoteRecounted(std::string_view key, std::string_view count_id);

 private:
  struct Entry {
    Known known;
    Clock::time_point counted_at;
  };
  using Entries = absl::flat_hash_map<uint64_t, Entry>;  // By the key's hash.

  Entry& Renew(std::string_view key, Clock::time_point now);
  void Age(Clock::time_point now);

  std::mutex mutex_;
  // Entries move to `older_` after a while, and are dropped after another.
  Entries newer_;
  Entries older_;
  Clock::time_point aged_at_;
};

}  // namespace freshet::gateway::aside
