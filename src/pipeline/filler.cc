#include "pipeline/filler.h"

#include <algorithm>
#include <utility>

#include "views/documents.h"

namespace freshet {
namespace {

// A key whose version moves during so many reads in a row is being written by the stream.
constexpr int kMostReloadTries = 16;
constexpr size_t kMostNotes = 100'000;
constexpr size_t kMostQueuedFillBytes = size_t{32} << 20;

}  // namespace

void Filler::Offer(Fill fill) {
  if (fill.plan.get() != &context_.plan || queued_bytes_ > kMostQueuedFillBytes) return;
  queued_bytes_ += fill.rows->arena.held_bytes();
  queued_.push_back({std::move(fill)});
}

void Filler::Reload(std::string key) {
  const View* view = context_.plan.Find(key);
  if (view == nullptr) return;
  // A set may be of any size, and never stop changing.
  view->is_set() ? ledger_.Rebuild(*view) : reloads_.push_back(std::move(key));
}

void Filler::LookAtEvictionNotes() {
  if (notes_pending_) return;
  const bool first = !std::exchange(looked_, true);
  std::set<std::string> seen;
  for (std::string& note : context_.sink.EvictionNotes(kMostNotes)) {
    if (!reloaded_notes_.contains(note) && !seen_notes_.contains(note))
      seen.insert(std::move(note));
  }
  for (const std::string& note : reloaded_notes_) context_.stage.Write().RemoveEvictionNote(note);
  reloaded_notes_ = std::exchange(seen_notes_, std::move(seen));
  for (const std::string& note : first ? seen_notes_ : reloaded_notes_) {
    Reload(note.substr(std::min(kRandomTokenBytes, note.size())));
  }
  notes_pending_ = !reloads_.empty();
  recovering_ = first && notes_pending_;
}

std::vector<std::string> Filler::Unfinished() const {
  std::vector<std::string> keys(reloads_.begin(), reloads_.end());
  for (const auto* list : {&queued_, &waiting_}) {
    for (const auto& [fill, reloaded] : *list) {
      const View& view = context_.plan.views[fill.view];
      for (const Row row : fill.rows->rows) {
        if (reloaded && view.Holds(row)) keys.push_back(view.KeyFor(row));
      }
    }
  }
  return keys;
}

bool Filler::Begin() {
  if (barrier_ || (queued_.empty() && reloads_.empty())) return false;
  if (!reloads_.empty()) ReadReloads();
  barrier_ = context_.database.EndOfLog();
  waiting_ = std::exchange(queued_, {});
  queued_bytes_ = 0;
  return true;
}

void Filler::ReadReloads() {
  const View& view = *context_.plan.Find(reloads_.front());
  const size_t most = context_.sizer.rows(view.table);
  std::vector<Key> keys;
  std::deque<std::string> others;
  size_t seen = 0;
  for (Key values; seen < reloads_.size() && seen < 4 * most && keys.size() < most; ++seen) {
    if (view.pattern.Match(reloads_[seen], &values)) {
      keys.push_back(values);
    } else {
      others.push_back(reloads_[seen]);
    }
  }
  auto rows = std::make_shared<RowSet>();
  LookupView(context_.database, view, keys, *rows);
  context_.sizer.Learn(view.table, *rows);
  reloads_.erase(reloads_.begin(), reloads_.begin() + static_cast<ptrdiff_t>(seen));
  reloads_.insert(reloads_.begin(), others.begin(), others.end());
  queued_.push_back({{nullptr, view.id, context_.stage.committed(), std::move(rows)}, true});
}

bool Filler::Finish(const Position* position) {
  if (!barrier_ || !position->Covers(*barrier_)) return false;
  for (const auto& [fill, reloaded] : std::exchange(waiting_, {})) {
    const View& view = context_.plan.views[fill.view];
    // Changes that the log does not spell out move no key's version. A copy that is under way or
    // still to come overwrites them, but an `on_demand` view has none.
    const bool outdated = fill.ticket < ledger_.ready_from()[view.id];
    if (outdated && (!reloaded || view.entry.on_demand)) continue;
    for (const Row row : fill.rows->rows) {
      if (!view.Holds(row)) continue;
      std::string key = view.KeyFor(row);
      const bool rebuilt_since = outdated && ledger_.Ready(view);
      if (!rebuilt_since && context_.stage.version(key) <= fill.ticket) {
        context_.stage.Fill(view, key, row);
        retries_.erase(key);
      } else if (reloaded && ++retries_[key] == kMostReloadTries) {
        retries_.erase(key);
      } else if (reloaded) {
        // The version may have moved for another key in its slot, leaving this one unwritten.
        reloads_.push_back(std::move(key));
      }
    }
  }
  barrier_.reset();
  if (reloads_.empty()) {
    retries_.clear();
    notes_pending_ = recovering_ = false;
  }
  return true;
}

}  // namespace freshet
