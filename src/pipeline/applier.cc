#include "pipeline/applier.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace freshet {

Applier::Applier(Context& context, Ledger& ledger, StaleRows& stale, Cascades& cascades,
                 Documents& documents, const std::map<std::string, uint64_t>& partial)
    : context_(context),
      ledger_(ledger),
      stale_(stale),
      cascades_(cascades),
      documents_(documents),
      net_(context.plan.tables),
      holes_(context, ledger, stale) {
  for (uint32_t table = 0; table < context.plan.tables.size(); ++table) {
    const auto found = partial.find(context.plan.tables[table]->name);
    if (found != partial.end() && found->second > 0) to_skip_[table] = found->second;
  }
}

uint64_t Applier::to_skip() const {
  uint64_t total = 0;
  for (const auto& [table, count] : to_skip_) total += count;
  return total;
}

std::map<std::string, uint64_t> Applier::partial() const {
  std::map<std::string, uint64_t> counts;
  for (const auto* part : {&to_skip_, &unfinished_}) {
    for (const auto& [table, count] : *part) counts[context_.plan.tables[table]->name] += count;
  }
  return counts;
}

void Applier::Apply(Batch& batch, bool replayed) {
  replayed_ = replayed;
  TakeRowChanges(batch);
  cascades_.Expand(batch.changes, [this](const Change& change) { Take(change); });
  // This may commit, so nothing that is as of the batch's position is staged before it.
  documents_.Refresh();
  for (const auto& [key, rule] : invalidated_) context_.stage.Invalidate(*rule, key);
  invalidated_.clear();
  if (replayed) {
    RemovePassedKeys();
  } else {
    holes_.Mend(net_.rows());
  }
  std::vector<NetRow>& rows = net_.rows();
  // A key that one row gives up may be the key that another takes.
  for (uint32_t i = 0; i < rows.size(); ++i) RemoveOldKeys(rows[i], rows[i].origin == i);
  for (uint32_t i = 0; i < rows.size(); ++i) WriteRow(rows[i], rows[i].origin == i);
  AppendEvents();
  if (!context_.plan.keeps_links) cascades_.NoteGaps(batch.changes);

  cascades_.links().Flush();
  taken_.clear();
  net_.Clear();
  holes_.Clear();
}

// Leaves in the batch the changes to rows that the sink does not have yet.
void Applier::TakeRowChanges(Batch& batch) {
  const size_t unfinished_from = batch.unfinished_from.value_or(batch.changes.size());
  if (batch.unfinished_from != 0) unfinished_.clear();
  size_t kept = 0;
  for (size_t i = 0; i < batch.changes.size(); ++i) {
    const Change& change = batch.changes[i];
    const bool has_feeds = !context_.plan.uses[change.table].feeds.empty();
    if (change.op == Op::kReset && !(change.truncated && has_feeds)) {
      // What was counted may have been replaced by this. If not, the rebuild covers a repeat.
      if (!has_feeds) to_skip_.erase(change.table);
      Reset(change);
      continue;
    }
    if (i >= unfinished_from) ++unfinished_[change.table];
    if (const auto skip = to_skip_.find(change.table); skip != to_skip_.end()) {
      if (--skip->second == 0) to_skip_.erase(skip);
    } else {
      batch.changes[kept++] = change;
    }
  }
  batch.changes.resize(kept);
}

void Applier::Reset(const Change& change) {
  constexpr const char* kReason = "the log holds a statement, and not the rows that it changed";
  // A snapshot that is under way may have read rows from before the table was emptied.
  if (change.truncated && ledger_.running(change.table).number == 0) {
    ledger_.RebuildKeys(change.table);
  } else {
    ledger_.Rebuild(change.table, kReason);
  }
  if (change.cascades) ledger_.RebuildDescendants(change.table, kReason, true);
}

void Applier::Take(const Change& change) {
  if (replayed_ || !context_.plan.uses[change.table].feeds.empty()) taken_.push_back(change);
  if (change.op == Op::kReset) {
    Reset(change);
    return;
  }
  Invalidate(change);
  documents_.Note(change);
  net_.Add(change);
}

void Applier::AppendEvents() {
  // In the order of Op. A row that must be read again has its event when it has been.
  constexpr std::array kOps{EventOp::kInsert, EventOp::kUpdate, EventOp::kDelete,
                            EventOp::kSnapshot, EventOp::kTruncate};
  for (const Change& change : taken_) {
    if (change.op == Op::kReread) continue;
    const Event event{kOps.at(static_cast<size_t>(change.op)),
                      change.before,
                      change.after,
                      change.origin,
                      change.offset,
                      change.row};
    for (const uint32_t id : context_.plan.uses[change.table].feeds) {
      context_.stage.Append(context_.plan.view(id), event);
    }
  }
}

// Removes each key that a row had on the way, unless a row has it in the end.
void Applier::RemovePassedKeys() {
  const Plan& plan = context_.plan;
  absl::flat_hash_set<std::string> done;
  for (const NetRow& row : net_.rows()) {
    for (const uint32_t id : plan.uses[row.table].views) {
      const View& view = plan.views[id];
      if (row.after != nullptr && HasValues(row.after, view.identity)) {
        done.insert(ItemName(view, row.after));
      }
    }
  }
  for (const Change& change : taken_) {
    for (const uint32_t id : plan.uses[change.table].views) {
      const View& view = plan.views[id];
      if (change.before == nullptr || KeepsColumns(change, view.identity)) continue;
      if (HasHole(change.before, view.identity)) {
        ledger_.Rebuild(view);
      } else if (HasValues(change.before, view.identity) &&
                 done.insert(ItemName(view, change.before)).second) {
        context_.stage.Remove(view, change.before);
      }
    }
  }
}

// Not from the net changes: an application may have cached a row under a key that it only passed
// through.
void Applier::Invalidate(const Change& change) {
  for (const uint32_t id : context_.plan.uses[change.table].rules) {
    const View& rule = context_.plan.view(id);
    for (const Row image : {change.before, change.after}) {
      if (image == nullptr) continue;
      if (HasValues(image, rule.key_columns)) {
        invalidated_.try_emplace(rule.KeyFor(image), &rule);
      } else if (HasHole(image, rule.key_columns)) {
        ledger_.Rebuild(rule);
      }
    }
  }
}

void Applier::RemoveOldKeys(const NetRow& row, bool unmoved) {
  if (row.before == nullptr) return;
  for (const uint32_t id : context_.plan.uses[row.table].views) {
    const View& view = context_.plan.views[id];
    if (SameInBoth(row, unmoved, view.identity)) continue;
    if (HasHole(row.before, view.identity)) {
      ledger_.Rebuild(view);  // Only a sweep can find a key whose name is unknown.
    } else if (HasValues(row.before, view.identity)) {
      context_.stage.Remove(view, row.before);
    }
  }
}

// Whether the row's links or events lack what only the database knows. With `whole`, its last event
// also stands in for a snapshot.
bool Applier::MustBeRead(const NetRow& row, bool whole) const {
  const TableUse& use = context_.plan.uses[row.table];
  const auto unknown = [&](uint32_t id) { return row.after[id].is_unknown(); };
  return std::ranges::any_of(use.link_columns, unknown) ||
         std::ranges::any_of(use.feeds, [&](uint32_t id) {
           const ColumnIds& inputs = context_.plan.view(id).inputs;
           return whole ? HasHole(row.after, inputs) : std::ranges::any_of(inputs, unknown);
         });
}

void Applier::WriteRow(const NetRow& row, bool unmoved) {
  Stage& stage = context_.stage;
  const bool was_stale = stale_.Has(row.table, row.key);
  // A read that is waiting will leave this row to the stream, in every view.
  const bool write_all = was_stale || context_.windows.Watches(row.table, row.key);
  bool stale = false;
  changed_views_.clear();
  if (row.after != nullptr) {
    for (const uint32_t id : context_.plan.uses[row.table].views) {
      const View& view = context_.plan.views[id];
      if (!write_all && !replayed_ && SameInBoth(row, unmoved, view.inputs)) continue;
      changed_views_.push_back(&view);
      const bool can_evict = view.entry.on_demand && !HasHole(row.after, view.key_columns);
      stale |= HasHole(row.after, view.inputs) && !can_evict && !row.patched;
    }
    stale |= MustBeRead(row, write_all);
  }

  for (const View* view : changed_views_) {
    if (!HasValues(row.after, view->identity)) continue;
    if (stale) {
      stage.Touch(view->KeyFor(row.after));
    } else if (row.patched && HasHole(row.after, view->inputs) && view->Passes(row.after)) {
      stage.Patch(*view, row.after);
    } else if (!HasHole(row.after, view->inputs) && view->Holds(row.after)) {
      stage.Put(*view, row.after);
    } else if (row.before != nullptr || replayed_ || HasHole(row.after, view->inputs)) {
      stage.Remove(*view, row.after);
    }
  }
  if (stale) {
    stale_.Mark(row.table, row.key);
  } else if (was_stale) {
    stale_.Unmark(row.table, row.key);
  }
  if (write_all) {
    context_.windows.Note(row.table, row.key,
                          stale ? Window::Fate::kStale : Window::Fate::kWritten);
  }
}

}  // namespace freshet
