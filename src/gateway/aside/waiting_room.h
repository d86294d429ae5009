#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/aside/services.h"
#include "gateway/proxy/handler.h"
#include "redis/aside_keys.h"

namespace freshet::gateway::aside {

// One loop's callers that wait for another caller's load. A fill through this process wakes them at
// once. To notice anything else, the room looks at each lease now and then, however many wait.
class WaitingRoom {
 public:
  // Gets the load's result, or null if it is only time to ask again. Never called from within.
  using Waiter = std::function<void(const LoadResult*)>;

  WaitingRoom(Worker& worker, Services& services, const redis::AsideKeys& names);

  // `lease` is what the lease key held, or empty for one of the LocalLeases.
  void Wait(std::string_view key, std::string_view lease, Clock::time_point until, Waiter waiter);

 private:
  struct Queue {
    uint64_t number = 0;
    std::string lease;
    Clock::time_point until;
    std::vector<Waiter> waiters;
  };

  void LookAfter(Clock::duration delay, const std::string& key, uint64_t number);
  // Null if that queue has been woken.
  const Queue* Find(const std::string& key, uint64_t number) const;
  void Wake(const std::string& key, const LoadResult* result);

  Worker& worker_;
  Services& services_;
  const redis::AsideKeys& names_;
  absl::flat_hash_map<std::string, Queue> queues_;
  uint64_t opened_ = 0;
};

}  // namespace freshet::gateway::aside
