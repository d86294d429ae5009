#pragma once

#include <atomic>
#include <cstdint>

namespace freshet::gateway {

// What has become of reads of mapped keys since the process started. Any thread may read them.
struct Counters {
  std::atomic<uint64_t> near_hits = 0;  // Answered from the gateway's memory.
  std::atomic<uint64_t> hits = 0;       // Answered from Redis.
  std::atomic<uint64_t> misses = 0;     // Answered from the database.
  std::atomic<uint64_t> fills = 0;      // Rows loaded, and offered to Redis.
};

}  // namespace freshet::gateway
