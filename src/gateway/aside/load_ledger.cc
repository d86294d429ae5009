#include "gateway/aside/load_ledger.h"

#include <utility>

#include "core/text.h"

namespace freshet::gateway::aside {

void LoadLedger::NoteCounted(std::string_view key, std::string_view count_id,
                             Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = Renew(key, now);
  Known& known = entry.known;
  if (known.count_id != count_id) {
    // A count that has drained lasts for the timeout, so one that went sooner was lost.
    if (now - entry.counted_at < kLoadTimeout) known.uncounted += known.counted;
    known.count_id = count_id;
    known.counted = 0;
  }
  ++known.counted;
  entry.counted_at = now;
}

void LoadLedger::NoteUncounted(std::string_view key, uint32_t loads, Clock::time_point now) {
  if (loads == 0) return;
  const std::scoped_lock lock(mutex_);
  Renew(key, now).known.uncounted += loads;
}

LoadLedger::Known LoadLedger::Take(std::string_view key, Clock::time_point now) {
  const uint64_t hash = Hash(key);
  const std::scoped_lock lock(mutex_);
  Age(now);
  Entries& entries = newer_.contains(hash) ? newer_ : older_;
  const auto found = entries.find(hash);
  if (found == entries.end()) return {};
  Known& known = found->second.known;
  if (now - found->second.counted_at >= kLoadTimeout) known.counted = 0;
  Known taken = known;
  known.uncounted = 0;
  if (known.counted <= 1) {
    entries.erase(found);
  } else {
    --known.counted;
  }
  return taken;
}

void LoadLedger::NoteRecounted(std::string_view key, std::string_view count_id) {
  const std::scoped_lock lock(mutex_);
  for (Entries* entries : {&newer_, &older_}) {
    const auto found = entries->find(Hash(key));
    if (found != entries->end() && found->second.known.count_id == count_id) {
      found->second.known.counted = 0;
    }
  }
}

LoadLedger::Entry& LoadLedger::Renew(std::string_view key, Clock::time_point now) {
  Age(now);
  const uint64_t hash = Hash(key);
  if (auto old = older_.extract(hash)) newer_.insert(std::move(old));
  return newer_[hash];
}

void LoadLedger::Age(Clock::time_point now) {
  if (now - aged_at_ < kLoadMemory / 2 && newer_.size() < kMaxKeys / 2) return;
  older_ = std::exchange(newer_, {});
  if (now - aged_at_ >= kLoadMemory) older_.clear();
  aged_at_ = now;
}

}  // namespace freshet::gateway::aside
