#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/aside/context.h"
#include "gateway/aside/near_cache.h"

namespace freshet::gateway::aside {

class Lookups;

// One GET, MGET, FRESHET.FETCH or FRESHET.MFETCH of cache-aside keys, on its way to a reply.
//
// Hits cost one plain read. What is missing then goes to a script, which counts the load or leases
// it. When Redis cannot be used at the level that is asked for, every key is a miss.
class Lookup {
 public:
  struct Form {
    bool leased = false;   // FETCH, not GET.
    bool batched = false;  // The reply is an array with an element for each key.
    std::chrono::milliseconds hold{0};
  };

  explicit Lookup(Lookups& owner);

  // `request` has begun, and `keys` point into it.
  void Start(Request& request, const Form& form, std::span<const std::string_view> keys,
             const Demand& demand);

 private:
  struct Item {
    RuledKey ruled;
    std::string reply;  // Empty until it is known.
    NearCache::Reading reading;
  };

  void Authorize();
  void OnAuthorized(std::string_view refusal);
  // Brings `open_` and `keys_` up to date. False, with the lookup finished, if no key is left.
  bool FindOpen();
  void Read();
  bool Vouched() const;
  void OnRead(std::string_view reply);
  void Miss();

  void Count();
  void OnCounted(std::string_view reply);

  void Claim();
  void OnClaimed(std::string_view reply);
  void ClaimLocally();
  bool MayLoadForOthers() const;
  void Wait(size_t open_index, std::string_view lease, Clock::time_point until);

  void SetReply(Item& item, std::string_view status, std::string_view text = {}) const;
  void SetLease(Item& item, std::string_view lease, Clock::time_point began) const;
  void Conclude();
  void Finish(std::string_view reply);

  Lookups& owner_;
  Context& context_;
  Request* request_ = nullptr;
  Form form_;
  Demand demand_;
  Clock::time_point arrived_;
  FreshnessPtr freshness_;
  std::vector<Item> items_;
  std::vector<Item*> open_;             // Those without a reply.
  std::vector<std::string_view> keys_;  // Theirs.
  bool use_redis_ = false;
  bool may_fill_ = false;
};

// One loop's lookups in progress, which it reuses.
class Lookups {
 public:
  explicit Lookups(Context& context) : context_(context), near_(context) {}

  Lookup& New();

  // Finishes a request for one key if the near cache can.
  bool AnswerNear(Request& request, const Lookup::Form& form, const Freshness& freshness,
                  const RuledKey& key, const Demand& demand);

 private:
  friend class Lookup;

  Context& context_;
  NearCache near_;
  std::deque<Lookup> all_;
  std::vector<Lookup*> spare_;
  std::string scratch_;
};

}  // namespace freshet::gateway::aside
