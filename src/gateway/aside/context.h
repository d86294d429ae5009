#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/aside/scripts.h"
#include "gateway/aside/services.h"
#include "gateway/aside/waiting_room.h"
#include "gateway/reads/finder.h"
#include "redis/aside_keys.h"

namespace freshet::gateway::aside {

// A key, and what the `invalidate` rules that match it say. It points into a Freshness's plan.
struct RuledKey {
  std::string_view key;
  const View* rule = nullptr;  // The first that matches.
  bool dormant = false;        // One that matches has no table now.
  // The commit from which all of them keep it true, as in Freshness.
  uint64_t ready_from = Freshness::kNotReady;
  Consistency level = Consistency::kEventual;  // The strictest that they ask for.

  bool ruled() const { return rule != nullptr || dormant; }
  bool ready() const { return ready_from != Freshness::kNotReady; }
  bool rockscache() const {
    return rule != nullptr && rule->entry.style == CacheStyle::kRockscache;
  }
  bool plain() const { return ruled() && !rockscache(); }
};

// What one loop's cache-aside commands work with.
class Context {
 public:
  Context(Worker& worker, ReadServices& reads, Services& services);

  RuledKey Classify(const Freshness& freshness, std::string_view key);

  // Whether what Redis holds under `key` is as fresh as `demand`, if Vouched() once it is read.
  bool MayRead(const Freshness& freshness, const RuledKey& key, const Demand& demand) const;
  // Goes by the last stamp that was read.
  bool Vouched(const Freshness& freshness, const RuledKey& key, const Demand& demand);
  // Calls `done`, at once unless the level is strong, when MayRead() is as true as it will get.
  // `demand` must last until then.
  void AwaitFreshness(Demand& demand, Task done);

  // Whether the client is known to be allowed to GET `key`.
  bool MayGet(Request& request, std::string_view key);
  // Calls `done` with nothing if the client may GET, or SET, all of `keys`, else with an error.
  enum class Access : uint8_t { kGet, kSet };
  static void Authorize(Worker& worker, Request& request, Access access, Scripts::Keys keys,
                        OnReply done);

  // Enters the reply to Scripts::Count() in the ledger. Any other reply leaves all keys uncounted.
  void NoteMisses(Scripts::Keys keys, std::string_view reply);
  // Says once why Redis refuses a script.
  void Complain(std::string_view error);

  Worker& worker() const { return finder_.worker(); }
  Finder& finder() { return finder_; }
  Services& services() const { return services_; }
  const Scripts& scripts() const { return scripts_; }
  WaitingRoom& room() { return room_; }

 private:
  void NoteRule(const Freshness& freshness, const View& rule, RuledKey& key) const;

  Finder finder_;
  Services& services_;
  const redis::AsideKeys names_;
  const Scripts scripts_{finder_.worker(), finder_.stamps(), names_};
  WaitingRoom room_;
  Command get_;
  bool complained_ = false;

  std::shared_ptr<const Plan> plan_;
  std::vector<std::vector<const View*>> overlaps_;  // For each rule of `plan_`, the others.
};

}  // namespace freshet::gateway::aside
