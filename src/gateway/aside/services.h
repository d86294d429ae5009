#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"
#include "gateway/aside/load_ledger.h"
#include "gateway/reads/value.h"

namespace freshet::gateway::aside {

// How a leased load ended.
struct LoadResult {
  std::string key;
  ValuePtr value;  // Null if the loader gave up, or another process gave it the lease.
  Clock::time_point began;
};

// Leases for while Redis cannot be used. They guard no store, and only keep the callers of one
// process from all loading a key at once. For any thread.
class LocalLeases {
 public:
  static constexpr size_t kMaxLeases = 200'000;

  struct Obstacle {
    size_t index = 0;
    Clock::time_point until;
  };

  // Leases all of `keys` from `now`, or else none.
  std::optional<Obstacle> Take(std::span<const std::string_view> keys, Clock::time_point now,
                               Clock::duration hold);
  // Ends the lease that was taken at `began`.
  void End(std::string_view key, Clock::time_point began);
  bool Held(std::string_view key);

 private:
  struct Lease {
    Clock::time_point began;
    Clock::time_point until;
  };

  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, Lease> leases_;  // By the key's hash.
};

// What the cache-aside handlers of all loops share. For any thread.
class Services {
 public:
  using Listener = std::function<void(const LoadResult&)>;

  LoadLedger& ledger() { return ledger_; }
  LocalLeases& local_leases() { return local_leases_; }

  // A token is `<lease>.<process>.<time>`, so that its fill can tell when the load began.
  std::string MakeToken(std::string_view lease, Clock::time_point began) const;
  // Nothing for the token of another process.
  std::optional<Clock::time_point> Began(std::string_view token) const;

  // Each announced result is posted to `mailbox`, for `listener`.
  void Listen(std::shared_ptr<Mailbox> mailbox, Listener listener);
  void Announce(LoadResult result);
  // The number of keys that callers are waiting for. While it is zero, nothing need be announced.
  std::atomic<size_t>& awaited() { return awaited_; }

 private:
  const std::string process_ = "." + RandomToken() + ".";
  LoadLedger ledger_;
  LocalLeases local_leases_;
  std::mutex mutex_;
  std::vector<std::pair<std::shared_ptr<Mailbox>, Listener>> listeners_;
  std::atomic<size_t> awaited_ = 0;
};

}  // namespace freshet::gateway::aside
