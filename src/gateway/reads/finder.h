#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/reads/barriers.h"
#include "gateway/reads/loader.h"
#include "gateway/reads/read_services.h"
#include "gateway/reads/stamps.h"
#include "gateway/reads/target.h"
#include "gateway/reads/value_cache.h"

namespace freshet::gateway {

using FreshnessPtr = std::shared_ptr<const Freshness>;

// Finds the value of a mapped key, as fresh as is demanded, for one loop: in the near cache, else
// in Redis, else in the database. It acts as Freshet, so its callers check the client's ACL.
//
// A Target points into the plan of the Freshness that it was made with. That Freshness goes with it
// into every call here, and must outlive the call's `done`, as must the target's key.
class Finder {
 public:
  Finder(Worker& worker, ReadServices& services);

  // The latest.
  const FreshnessPtr& freshness();

  // Whether the command's keys are those of the database that Freshet fills.
  bool InMappedDatabase(const Command& command) const;
  Target Classify(const Freshness& freshness, std::string_view key) const;

  // What a read that arrives now must see.
  Consistency LevelOf(const Session& session, const Target& target) const;
  Demand DemandFor(Consistency level) const;

  // Whether the pipeline keeps the target's keys as fresh as `demand`.
  bool Trusts(const Freshness& freshness, const Target& target, const Demand& demand) const;
  // Whether what Redis holds of the target may be served, if Vouched() once it has been read.
  bool MayUseRedis(const Freshness& freshness, const Target& target, const Demand& demand) const;
  bool Vouched(const Freshness& freshness, const Target& target, const Demand& demand) const;

  bool has_near_cache() const { return near_cache_.has_value(); }
  // The key's entry in the near cache, if it is as fresh as `freshness`; else null. Valid until the
  // next call on this object.
  const ValueCache::Entry* FindNear(const Freshness& freshness, std::string_view key);

  // Starts to bring into the processor's cache what FindNear() will need for the first argument of
  // each command. A hit is mostly waiting for memory, and this way the waits of a pipeline overlap.
  void PrefetchNear(std::span<const Command> commands);

  // From Redis. `done` gets a null value if that could not be asked, or is not vouched for.
  void Fetch(const Freshness& freshness, const Target& target, const Demand& demand, OnLoaded done);
  // Whether what was read as `entry` says is as fresh as `freshness`, of the same plan.
  bool IsCurrent(const Freshness& freshness, const ValueCache::Entry& entry) const;

  // From Redis or, failing that, the database. `done` is never called from within.
  void Find(const Freshness& freshness, const Target& target, const Demand& demand, OnLoaded done);

  enum class Store : uint8_t { kNo, kUnlessJustStored, kYes };
  // From the database, and into Redis if `store` says so.
  void Load(const Freshness& freshness, const Target& target, const Demand& demand, Store store,
            OnLoaded done);

  // What became of this turn's reads, which EndTurn() adds to the shared Counters.
  struct Tally {
    uint64_t near_hits = 0;
    uint64_t hits = 0;
    uint64_t misses = 0;
  };
  Tally& tally() { return tally_; }

  void EndTurn();

  Worker& worker() const { return worker_; }
  ReadServices& services() const { return services_; }
  Barriers& barriers() { return barriers_; }
  Stamps& stamps() { return stamps_; }

 private:
  // `done`, after the value has been put into the near cache.
  OnLoaded Keeping(const Freshness& freshness, const Target& target, OnLoaded done);
  void UpdateNearCache();
  void Update(const ValueCache::Entry& entry);

  Worker& worker_;
  ReadServices& services_;
  Mirror& mirror_;
  const KeyVersions& versions_;
  const int db_;
  Barriers barriers_;
  Stamps stamps_;
  Tally tally_;
  FreshnessPtr freshness_;
  uint64_t generation_ = 0;
  std::vector<Loader::Wish> wishes_;
  std::string command_;
  std::vector<std::string_view> foreseen_;

  std::optional<ValueCache> near_cache_;
  uint64_t connections_lost_ = 0;
  // For `sync: update`.
  int rounds_due_ = 0;
  uint64_t updated_ticket_ = 0;
  size_t updating_ = 0;
};

}  // namespace freshet::gateway
