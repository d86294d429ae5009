#include "gateway/reads/finder.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::milliseconds kUpdateEvery{10};
constexpr size_t kEntriesPerUpdate = 10'000;
constexpr size_t kMaxUpdating = 1000;
constexpr int kRoundsPerChange = 2;  // The rest of this one, and a whole one.

}  // namespace

Finder::Finder(Worker& worker, ReadServices& services)
    : worker_(worker),
      services_(services),
      mirror_(services.mirror()),
      versions_(mirror_.versions()),
      db_(ParseNumber<int>(services.config().redis.database).value_or(0)),
      barriers_(worker, mirror_),
      stamps_(worker, services.config()) {
  if (services.near_cache_bytes_per_loop() == 0) return;
  near_cache_.emplace(services.near_cache_bytes_per_loop());
  if (services.config().near_cache_sync == NearCacheSync::kUpdate) UpdateNearCache();
}

const FreshnessPtr& Finder::freshness() {
  const uint64_t generation = mirror_.generation();
  if (freshness_ && generation == generation_) return freshness_;
  generation_ = generation;
  // A copy, so that loops do not contend for one reference count.
  auto latest = std::make_shared<const Freshness>(*mirror_.freshness());
  if (near_cache_ && freshness_ && freshness_->plan != latest->plan) near_cache_->Clear();
  freshness_ = std::move(latest);
  return freshness_;
}

bool Finder::InMappedDatabase(const Command& command) const {
  if (command.db == db_) return true;
  // These two can write to another database than the client's.
  return (command.is("move") || command.is("copy")) &&
         std::ranges::count(command.args, std::to_string(db_)) > 0;
}

Target Finder::Classify(const Freshness& freshness, std::string_view key) const {
  Target target{.key = key, .view = freshness.plan->Find(key)};
  if (target.view != nullptr) return target;
  for (const QueryEntry& query : services_.config().queries) {
    if (query.key.text == key) return {.key = key, .query = &query};
  }
  const PatternIndex& dormant = freshness.plan->dormant;
  target.dormant = dormant.size() > 0 && dormant.Find(key) != PatternIndex::kNone;
  return target;
}

Consistency Finder::LevelOf(const Session& session, const Target& target) const {
  if (target.view == nullptr && !target.dormant) return Consistency::kEventual;
  if (session.consistency) return *session.consistency;
  const Consistency otherwise = services_.config().consistency;
  return target.dormant ? otherwise : target.view->entry.consistency.value_or(otherwise);
}

Demand Finder::DemandFor(Consistency level) const {
  if (level == Consistency::kEventual) return {};
  if (level == Consistency::kStrong) return {level, worker_.now()};
  return {level,
          std::max(worker_.now() - services_.config().max_staleness, services_.required_as_of())};
}

bool Finder::Trusts(const Freshness& freshness, const Target& target, const Demand& demand) const {
  return target.view != nullptr && !freshness.bypassed && freshness.as_of >= demand.as_of &&
         freshness.Current(*target.view, 0, stamps_.Sequence(freshness));
}

bool Finder::MayUseRedis(const Freshness& freshness, const Target& target,
                         const Demand& demand) const {
  return worker_.redis_reachable() && !(freshness.bypassed && target.mapped()) &&
         (target.view == nullptr || Trusts(freshness, target, demand) ||
          (demand.level == Consistency::kEventual && !freshness.Suspect(*target.view)));
}

bool Finder::Vouched(const Freshness& freshness, const Target& target, const Demand& demand) const {
  return target.view == nullptr || demand.level == Consistency::kEventual ||
         stamps_.Vouch(freshness);
}

bool Finder::IsCurrent(const Freshness& freshness, const ValueCache::Entry& entry) const {
  return entry.evictions == services_.evictions().Get(entry.slot) &&
         freshness.Current(freshness.plan->views[entry.view], versions_.Get(entry.slot),
                           entry.sequence);
}

const ValueCache::Entry* Finder::FindNear(const Freshness& freshness, std::string_view key) {
  if (!near_cache_ || freshness.bypassed || freshness.plan != freshness_->plan) return nullptr;
  const ValueCache::Entry* entry = near_cache_->Find(key);
  return entry != nullptr && IsCurrent(freshness, *entry) ? entry : nullptr;
}

void Finder::PrefetchNear(std::span<const Command> commands) {
  if (!near_cache_) return;
  foreseen_.clear();
  for (const Command& command : commands) {
    if (command.args.size() > 1) foreseen_.push_back(command.args[1]);
  }
  near_cache_->Prefetch(foreseen_,
                        [this](const ValueCache::Entry& entry) { versions_.Get(entry.slot); });
}

void Finder::Find(const Freshness& freshness, const Target& target, const Demand& demand,
                  OnLoaded done) {
  if (!MayUseRedis(freshness, target, demand)) {
    Load(freshness, target, demand, Store::kNo, std::move(done));
    return;
  }
  Fetch(freshness, target, demand,
        [this, &freshness, target, demand, done = std::move(done)](const Loaded& fetched) {
          if (fetched.value && fetched.value->exists()) {
            ++tally_.hits;
            done(fetched);
          } else {
            Load(freshness, target, demand, fetched.value ? Store::kUnlessJustStored : Store::kNo,
                 done);
          }
        });
}

void Finder::Fetch(const Freshness& freshness, const Target& target, const Demand& demand,
                   OnLoaded done) {
  const bool hash = target.view != nullptr && target.view->entry.shape == Shape::kHash;
  command_.clear();
  resp::AppendCommand(command_, {hash ? "HGETALL" : "GET", target.key});
  // The stamp is on the same connection, so its answer comes first.
  stamps_.Ask();
  OnLoaded keep = Keeping(freshness, target, done);
  worker_.SendRead(command_, [this, &freshness, target, demand, done = std::move(done),
                              keep = std::move(keep)](std::string_view reply) {
    Loaded fetched{.sequence = stamps_.Sequence(freshness)};
    if (Vouched(freshness, target, demand)) fetched.value = Value::FromReply(reply);
    // A key that Redis lacks may yet have a row.
    const bool sound = fetched.value && fetched.value->exists() && stamps_.Vouch(freshness);
    (sound ? keep : done)(fetched);
  });
}

void Finder::Load(const Freshness& freshness, const Target& target, const Demand& demand,
                  Store store, OnLoaded done) {
  ++tally_.misses;
  if (target.query != nullptr) {
    const auto number = static_cast<size_t>(target.query - services_.config().queries.data());
    services_.query_keys()[number].Load(*worker_.mailbox(), std::move(done));
    return;
  }
  const KeyVersions::Slot slot = KeyVersions::SlotOf(target.key);
  Loader::Wish wish{.plan = freshness.plan,
                    .view = target.view->id,
                    .key = std::string(target.key),
                    .evictions = services_.evictions().Get(slot),
                    .store = store != Store::kNo && freshness.Ready(*target.view),
                    .must_store = store == Store::kYes,
                    .done = Keeping(freshness, target, std::move(done))};
  if (Trusts(freshness, target, demand)) {
    wish.good_from = std::max((*freshness.ready_from)[wish.view], versions_.Get(slot));
  }
  wishes_.push_back(std::move(wish));
}

OnLoaded Finder::Keeping(const Freshness& freshness, const Target& target, OnLoaded done) {
  if (!near_cache_ || target.view == nullptr || !freshness.Ready(*target.view)) return done;
  const KeyVersions::Slot slot = KeyVersions::SlotOf(target.key);
  return
      [this, &freshness, key = target.key, view = target.view->id, slot,
       evictions = services_.evictions().Get(slot), done = std::move(done)](const Loaded& loaded) {
        if (loaded.value && freshness.plan == freshness_->plan) {
          near_cache_->Put({.key = std::string(key),
                            .value = loaded.value,
                            .sequence = loaded.sequence,
                            .slot = slot,
                            .view = view,
                            .evictions = evictions});
        }
        done(loaded);
      };
}

void Finder::EndTurn() {
  if (near_cache_ && connections_lost_ != worker_.connections_lost()) {
    connections_lost_ = worker_.connections_lost();
    near_cache_->Clear();
  }
  if (const auto [near_hits, hits, misses] = std::exchange(tally_, {});
      near_hits + hits + misses > 0) {
    Counters& counters = services_.counters();
    counters.near_hits.fetch_add(near_hits, std::memory_order_relaxed);
    counters.hits.fetch_add(hits, std::memory_order_relaxed);
    counters.misses.fetch_add(misses, std::memory_order_relaxed);
  }
  stamps_.EndTurn();
  barriers_.EndTurn();
  if (!wishes_.empty()) services_.loader().Submit(*worker_.mailbox(), wishes_);
}

// Goes round the cache, a part at a time, for as long as the pipeline commits. Reads do not depend
// on this: they never take an entry that is not current.
void Finder::UpdateNearCache() {
  worker_.After(kUpdateEvery, [this] { UpdateNearCache(); });
  const Freshness& latest = *freshness();
  const uint64_t ticket = mirror_.ticket();
  if (std::exchange(updated_ticket_, ticket) != ticket) rounds_due_ = kRoundsPerChange;
  for (size_t seen = 0; seen < kEntriesPerUpdate && updating_ < kMaxUpdating; ++seen) {
    const ValueCache::Entry* entry = rounds_due_ > 0 ? near_cache_->Next() : nullptr;
    if (entry == nullptr) {
      rounds_due_ = std::max(rounds_due_ - 1, 0);
      return;
    }
    if (IsCurrent(latest, *entry)) continue;
    // It may be read before the commit that outdates it has reached Redis.
    rounds_due_ = kRoundsPerChange;
    Update(*entry);
  }
}

void Finder::Update(const ValueCache::Entry& entry) {
  const auto key = std::make_shared<std::string>(entry.key);
  const Target target{.key = *key, .view = &freshness_->plan->views[entry.view]};
  const Demand demand = DemandFor(Consistency::kBounded);
  near_cache_->Erase(*key);
  if (!MayUseRedis(*freshness_, target, demand)) return;
  ++updating_;
  Fetch(*freshness_, target, demand,
        [this, key, kept = freshness_](const Loaded&) { --updating_; });
}

}  // namespace freshet::gateway
