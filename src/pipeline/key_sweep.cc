#include "pipeline/key_sweep.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "core/text.h"

namespace freshet {
namespace {

constexpr size_t kSweepBuckets = size_t{1} << 16;
constexpr size_t kSetsPerStep = 128;

}  // namespace

void KeySweep::Orphan::Remove(Stage& stage) const {
  view != nullptr && view->is_set() ? stage.RemoveMember(*view, key, member) : stage.Remove(key);
}

void KeySweep::Cover(const View& view) {
  patterns_.Add(view.pattern);
  views_.push_back(&view);
}

void KeySweep::Doom(const KeyPattern& pattern, std::span<const std::string> spared) {
  patterns_.Add(pattern);
  views_.push_back(nullptr);
  spared_.assign(spared.begin(), spared.end());
}

uint64_t& KeySweep::Bucket(uint64_t hash) {
  buckets_.resize(kSweepBuckets);
  return buckets_[hash % kSweepBuckets];
}

void KeySweep::Expect(const View& view, std::span<const Row> rows) {
  std::string key;
  for (const Row row : rows) {
    if (!view.Holds(row)) continue;
    key.clear();
    view.AppendKey(row, key);
    const uint64_t hash = view.is_set() ? Hash(ItemName(view, row)) : Hash(key);
    Bucket(hash) += hash;
  }
}

void KeySweep::Read() {
  if (!suspects_.empty()) {
    AskDatabase();
    return;
  }
  if (views_.empty() || phase_ == Phase::kDone) return;
  sets_.empty() ? Scan() : ScanMembers();
  std::ranges::stable_sort(suspects_, std::less(), &Orphan::view);
  if (cursor_.empty() && sets_.empty()) EndScan();
}

void KeySweep::Scan() {
  for (std::string& key : context_.sink.ScanKeys(patterns_.CommonPrefix(), cursor_)) {
    const size_t number = patterns_.Find(key);
    if (number == PatternIndex::kNone) continue;
    const View* view = views_[number];
    if (view == nullptr) {
      if (phase_ == Phase::kCount && !IsSpared(key)) orphans_.push_back({nullptr, std::move(key)});
    } else if (view->is_set()) {
      sets_.push_back({view, std::move(key)});
    } else {
      Count({view, std::move(key)});
    }
  }
  std::ranges::stable_sort(sets_, std::less(), &Orphan::view);
}

// An entry that has been removed may overlap one that has been added.
bool KeySweep::IsSpared(const std::string& key) const {
  const View* owner = context_.plan.Find(key);
  return (owner != nullptr && !owner->entry.on_demand) || std::ranges::count(spared_, key) > 0 ||
         std::ranges::any_of(context_.plan.feeds, [&](const View& feed) {
           return feed.owns_keys() && feed.pattern.Match(key);
         });
}

void KeySweep::ScanMembers() {
  const View& view = *sets_.front().view;
  std::vector<std::string> keys;
  std::vector<std::string> cursors;
  for (; !sets_.empty() && sets_.front().view == &view && keys.size() < kSetsPerStep;
       sets_.pop_front()) {
    keys.push_back(std::move(sets_.front().key));
    cursors.push_back(std::move(sets_.front().member));
  }
  std::vector<std::vector<std::string>> members = context_.sink.ScanMembers(view, keys, cursors);
  for (size_t i = 0; i < keys.size(); ++i) {
    for (std::string& member : members[i]) Count({&view, keys[i], std::move(member)});
    if (!cursors[i].empty()) sets_.push_front({&view, std::move(keys[i]), std::move(cursors[i])});
  }
}

void KeySweep::Count(Orphan item) {
  const uint64_t hash =
      item.view->is_set() ? Hash(ItemName(*item.view, item.key, item.member)) : Hash(item.key);
  if (phase_ == Phase::kCount) {
    Bucket(hash) -= hash;
  } else if (Bucket(hash) != 0) {
    suspects_.push_back(std::move(item));
  }
}

void KeySweep::EndScan() {
  const bool uneven = std::ranges::any_of(buckets_, [](uint64_t sum) { return sum != 0; });
  phase_ = phase_ == Phase::kCount && uneven ? Phase::kFind : Phase::kDone;
}

void KeySweep::AskDatabase() {
  const View& view = *suspects_.front().view;
  RowSet read;
  std::vector<Cell> named(view.schema->columns.size());
  std::vector<Key> keys;
  size_t asked = 0;
  for (const Orphan& suspect : suspects_) {
    if (suspect.view != &view || asked == context_.sizer.rows(view.table)) break;
    ++asked;
    if (view.Identify(suspect.key, suspect.member, read.arena, named.data())) {
      keys.push_back(KeyOf(named.data(), view.identity));
    }
  }
  if (!keys.empty()) context_.database.Lookup(*view.schema, view.identity, keys, read);
  context_.sizer.Learn(view.table, read);
  PositionPtr barrier = context_.database.EndOfLog();

  std::set<std::string> held;
  for (const Row row : read.rows) {
    if (view.Holds(row)) held.insert(ItemName(view, row));
  }
  window_.emplace(context_.windows, Window::kKeys, std::move(barrier));
  for (; asked > 0; --asked, suspects_.pop_front()) {
    Orphan& suspect = suspects_.front();
    const std::string name = ItemName(view, suspect.key, suspect.member);
    // The second test drops a key that the scan gave twice.
    if (!held.contains(name) && window_->Watch(name) == orphans_.size()) {
      orphans_.push_back(std::move(suspect));
    }
  }
}

std::vector<KeySweep::Orphan> KeySweep::Take() {
  std::vector<Orphan> orphans;
  for (size_t i = 0; i < orphans_.size(); ++i) {
    if (window_ && window_->fate(i) != Window::Fate::kUntouched) continue;
    orphans.push_back(std::move(orphans_[i]));
  }
  orphans_.clear();
  window_.reset();
  return orphans;
}

}  // namespace freshet
