#include "gateway/reads/upkeep.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

using std::chrono::milliseconds;
using Ticks = std::chrono::duration<int64_t, std::centi>;

constexpr size_t kChecks = size_t{1} << 18;
constexpr milliseconds kLatestRefresh{2000};
constexpr milliseconds kTrackedPoll{50};
constexpr size_t kMaxTracked = 20'000;
constexpr size_t kKeysPerInvalidation = 500;

// Leaves every key as it is, but counts as a change to those that are absent.
constexpr std::string_view kTouchScript = R"(
for _, key in ipairs(KEYS) do
  if redis.call('SET', key, '', 'NX') then redis.call('DEL', key) end
end)";

bool ComesBack(const View& view) { return view.complete() || view.entry.refresh_ahead; }

}  // namespace

// A key that is read while less than half of its ttl is left gets a new one.
void Upkeep::RenewIfDue(const Target& target) {
  const milliseconds ttl = target.view->entry.ttl;
  const uint64_t hash = Hash(target.key);
  const auto now = std::chrono::floor<Ticks>(worker_.now().time_since_epoch());
  if (checks_.empty()) checks_.resize(kChecks);
  Check& check = checks_[hash % kChecks];
  const Check next{static_cast<uint32_t>(hash >> 32),
                   static_cast<uint32_t>((now + std::chrono::floor<Ticks>(ttl / 8)).count())};
  // The ticks wrap around, so they are compared by their difference.
  const auto wait = static_cast<int32_t>(check.due_tick - static_cast<uint32_t>(now.count()));
  if (check.key_hash == next.key_hash && wait > 0) return;
  check = next;
  AskTtl(target.key, [this, ttl, key = std::string(target.key),
                      reload = target.view->entry.refresh_ahead](milliseconds left) {
    if (left.count() < 0 || left > ttl / 2) return;
    if (reload) {
      reloads_.push_back(key);
      return;
    }
    // The log has kept the value right, so only its ttl need change.
    const auto jitter = static_cast<int64_t>(random_() % ((ttl.count() / 10) + 1));
    std::string command;
    resp::AppendCommand(command, {"PEXPIRE", key, std::to_string(ttl.count() - jitter), "GT"});
    worker_.Send(command, nullptr);
  });
}

void Upkeep::AskTtl(std::string_view key, std::function<void(milliseconds)> done) {
  if (!worker_.redis_reachable()) return;
  std::string command;
  resp::AppendCommand(command, {"PTTL", key});
  worker_.Send(command, [done = std::move(done)](std::string_view reply) {
    done(milliseconds(IsError(reply) ? -2 : resp::Cursor(reply).Next().number));
  });
}

void Upkeep::BeforeDelete(const Target& target) {
  finder_.services().evictions().Add(KeyVersions::SlotOf(target.key));
}

void Upkeep::AfterDelete(const Target& target) {
  ReadServices& services = finder_.services();
  BeforeDelete(target);
  if (target.query != nullptr) {
    services.query_keys()[target.query - services.config().queries.data()].Renew();
  } else if (target.is_set()) {
    // It may have been deleted for being wrong, so reads wait until the pipeline has heard of this.
    services.mirror().Reload({std::string(target.key)});
    services.RequireAsOf(Clock::now());
  } else if (target.view != nullptr && ComesBack(*target.view)) {
    reloads_.emplace_back(target.key);
  }
}

void Upkeep::AfterExpire(const Target& target) {
  if (target.view == nullptr || !target.view->entry.refresh_ahead) {
    AfterDelete(target);
    return;
  }
  AskTtl(target.key, [this, key = std::string(target.key)](milliseconds left) {
    if (left.count() == -1) return;
    worker_.After(std::min(left / 3, kLatestRefresh), [this, key] { reloads_.push_back(key); });
  });
}

void Upkeep::AfterFlush() { finder_.services().AfterFlush(); }

void Upkeep::NoteTracked(const Target& target, uint64_t sequence) {
  if (target.view == nullptr) return;
  // The oldest reader decides. Past the limit, the next look invalidates the key.
  const auto entry = tracked_.try_emplace(std::string(target.key), sequence).first;
  if (tracked_.size() > kMaxTracked) entry->second = 0;
  if (!watching_) WatchTracked();
}

void Upkeep::WatchTracked() {
  watching_ = !tracked_.empty();
  if (!watching_) return;
  worker_.After(kTrackedPoll, [this] {
    const Freshness& freshness = *finder_.freshness();
    const KeyVersions& versions = finder_.services().mirror().versions();
    std::vector<std::string> changed;
    for (auto next = tracked_.begin(); next != tracked_.end();) {
      const auto entry = next++;
      const auto& [key, sequence] = *entry;
      const View* view = freshness.plan->Find(key);
      if (view != nullptr && freshness.Current(*view, versions.Get(key), sequence)) continue;
      changed.push_back(key);
      tracked_.erase(entry);
      if (changed.size() == kKeysPerInvalidation || worker_.nodes().cluster()) {
        Invalidate(std::exchange(changed, {}));
      }
    }
    if (!changed.empty()) Invalidate(changed);
    WatchTracked();
  });
}

void Upkeep::Invalidate(const std::vector<std::string>& keys) {
  std::string command;
  resp::AppendHead(command, '*', static_cast<int64_t>(keys.size()) + 3);
  resp::AppendBulk(command, "EVAL");
  resp::AppendBulk(command, kTouchScript);
  resp::AppendBulk(command, std::to_string(keys.size()));
  for (const std::string& key : keys) resp::AppendBulk(command, key);
  worker_.Send(command, nullptr);
}

void Upkeep::EndTurn() {
  if (!reloads_.empty()) finder_.services().mirror().Reload(std::exchange(reloads_, {}));
}

}  // namespace freshet::gateway
