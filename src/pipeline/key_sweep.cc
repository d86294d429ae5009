#include "pipeline/key_sweep.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "core/text.h"

namespace freshet {
namespace {

constexpr size_t kSweepBuckets = size_t{1} << 16;

}  // namespace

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
    const uint64_t hash = Hash(key);
    Bucket(hash) += hash;
  }
}

void KeySweep::Read() {
  if (suspects_.empty()) {
    Scan();
  } else {
    AskDatabase();
  }
}

void KeySweep::Scan() {
  if (views_.empty()) phase_ = Phase::kDone;
  if (phase_ == Phase::kDone) return;
  for (std::string& key : context_.sink.ScanKeys(patterns_.CommonPrefix(), cursor_)) {
    const size_t number = patterns_.Find(key);
    if (number == PatternIndex::kNone) continue;
    const uint64_t hash = Hash(key);
    if (const View* view = views_[number]) {
      if (phase_ == Phase::kCount) {
        Bucket(hash) -= hash;
      } else if (Bucket(hash) != 0) {
        suspects_.push_back({view, std::move(key)});
      }
    } else if (phase_ == Phase::kCount && std::ranges::count(spared_, key) == 0) {
      // An entry that has been removed may overlap one that has been added.
      const View* owner = context_.plan.Find(key);
      if (owner == nullptr || owner->entry.on_demand) orphans_.push_back({nullptr, std::move(key)});
    }
  }
  std::ranges::stable_sort(suspects_, std::less(), &Orphan::view);
  if (!cursor_.empty()) return;
  const bool uneven = std::ranges::any_of(buckets_, [](uint64_t sum) { return sum != 0; });
  phase_ = phase_ == Phase::kCount && uneven ? Phase::kFind : Phase::kDone;
}

void KeySweep::AskDatabase() {
  const View& view = *suspects_.front().view;
  std::vector<Key> keys;
  for (const Orphan& suspect : suspects_) {
    if (suspect.view != &view || keys.size() == context_.sizer.rows(view.table)) break;
    view.pattern.Match(suspect.key, &keys.emplace_back());
  }
  RowSet read;
  context_.database.Lookup(*view.schema, view.key_columns, keys, read);
  context_.sizer.Learn(view.table, read);
  PositionPtr barrier = context_.database.EndOfLog();

  std::set<std::string> held;
  for (const Row row : read.rows) {
    if (view.Holds(row)) held.insert(view.KeyFor(row));
  }
  window_.emplace(context_.windows, Window::kKeys, std::move(barrier));
  for (size_t i = 0; i < keys.size(); ++i) {
    Orphan suspect = std::move(suspects_.front());
    suspects_.pop_front();
    // The second test drops a key that the scan gave twice.
    if (!held.contains(suspect.key) && window_->Watch(suspect.key) == orphans_.size()) {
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
