#include "pipeline/ledger.h"

#include <optional>
#include <utility>

namespace freshet {
namespace {

ProgressOf ProgressKind(const View& view) {
  if (view.is_feed()) return ProgressOf::kFeed;
  return view.is_rule() ? ProgressOf::kRule : ProgressOf::kView;
}

std::string ProgressName(const View& view) {
  if (view.entry.shape == Shape::kEvents) return view.schema->name;
  const bool shares_keys = view.is_rule() || view.is_feed();
  return shares_keys ? view.schema->name + " " + view.pattern.text() : view.pattern.text();
}

const Progress* FindProgress(const std::map<std::string, Progress>& all, const std::string& name) {
  const auto found = all.find(name);
  return found == all.end() ? nullptr : &found->second;
}

bool IsOf(const Progress& progress, const std::string& definition) {
  return !progress.definition.empty() && definition.starts_with(progress.definition);
}

}  // namespace

Ledger::Ledger(const Plan& plan, Stage& stage, const Checkpoint& stored,
               const std::set<std::string>& occupied, bool taking_over)
    : plan_(plan),
      stage_(stage),
      saved_(stored),
      tables_(plan.tables.size()),
      ready_from_(plan.size(), Freshness::kNotReady) {
  for (uint32_t table = 0; table < tables_.size(); ++table) Resume(table, occupied, taking_over);
  Forget();
}

// Drops the links, rules and feeds that the plan no longer has. Views have keys to remove first.
void Ledger::Forget() {
  Checkpoint gone = saved_;
  for (size_t table = 0; table < tables_.size(); ++table) {
    if (plan_.uses[table].has_links()) gone.links.erase(plan_.tables[table]->name);
  }
  for (size_t id = 0; id < plan_.size(); ++id) {
    gone.Of(ProgressKind(plan_.view(id))).erase(ProgressName(plan_.view(id)));
  }
  for (const auto& [table, progress] : gone.links) stage_.Write().ResetLinks(table, false);
  for (const ProgressOf kind : {ProgressOf::kLinks, ProgressOf::kRule}) {
    for (const auto& [name, progress] : gone.Of(kind))
      stage_.Write().SetProgress(kind, name, nullptr);
  }
  // Should such a feed come back, the events in between are a gap.
  for (const auto& [name, progress] : gone.feeds) SaveOne(ProgressOf::kFeed, name, {.ready = true});
}

void Ledger::Resume(uint32_t table, const std::set<std::string>& occupied, bool taking_over) {
  BuildOrder& order = tables_[table].wanted;
  const bool log_continues = !saved_.position.empty();
  const auto valid = [&](const Progress* stored, const std::string& definition) {
    return stored != nullptr && log_continues && IsOf(*stored, definition);
  };
  // The parts of a table resume only from a cursor that they share.
  std::optional<Key> cursor;
  const auto owe = [&](const Progress* resumed, bool sweep) {
    order.sweep |= resumed != nullptr ? resumed->sweep : sweep;
    const Key own = resumed != nullptr ? resumed->cursor : Key();
    cursor = cursor.value_or(own) == own ? own : Key();
  };

  const TableUse& use = plan_.uses[table];
  const Progress* links = FindProgress(saved_.links, plan_.tables[table]->name);
  const bool links_valid = valid(links, use.link_definition);
  order.links = use.has_links() && !(links_valid && links->ready);
  if (order.links) owe(links_valid ? links : nullptr, links != nullptr);

  for (const uint32_t id : use.Entries()) {
    const View& view = plan_.view(id);
    const std::string name = ProgressName(view);
    const Progress* stored = FindProgress(saved_.Of(ProgressKind(view)), name);
    const bool resumes = valid(stored, view.definition);
    const bool is_occupied = view.owns_keys() && occupied.contains(view.pattern.text());
    const bool dirty = resumes ? stored->sweep : stored != nullptr || is_occupied;
    if (dirty) inherited_.push_back(id);
    if (view.is_feed()) ResumeFeed(view, stored);

    const bool copy_is_waived = (taking_over || !view.backfilled) && !view.entry.on_demand;
    const bool adopted = stored == nullptr && (!is_occupied || view.entry.adopt);
    if (resumes && stored->ready) {
      // Until the links are whole, cascades miss rows that this view holds.
      if (!order.links || view.is_feed()) continue;
      owe(nullptr, true);
    } else if (copy_is_waived && (view.is_feed() ? !resumes : adopted)) {
      continue;
    } else {
      owe(resumes ? stored : nullptr, dirty);
      order.sweep |= view.is_rule();  // Nothing has kept its keys true so far.
      if (dirty) ready_from_[id] = Freshness::kSuspect;
    }
    order.views.insert(id);
  }
  // A first copy leaves nothing wrong behind it, but a set is right only when it is whole.
  for (const uint32_t id : order.views) {
    if (order.sweep || order.links || plan_.view(id).is_set()) order.doubted.insert(id);
  }
  order.cursor = cursor.value_or(Key());
  Place(table);
}

void Ledger::ResumeFeed(const View& feed, const Progress* stored) {
  if (stored == nullptr) return;
  const bool gap_is_noted = !stored->ready && stored->sweep && stored->cursor.empty();
  const char* reason = nullptr;
  if (saved_.position.empty()) {
    reason = "the log could not be read on from the checkpoint";
  } else if (stored->definition.empty()) {
    reason = "it was not followed for a time";
  } else if (!IsOf(*stored, feed.definition) && !gap_is_noted) {
    reason = "its schema or its entry has changed";
  }
  if (reason != nullptr) stage_.NoteGap(feed, {reason, feed.backfilled});
}

void Ledger::Doubt(uint32_t id) {
  BuildOrder& order = tables_[plan_.view(id).table].wanted;
  order.views.insert(id);
  order.doubted.insert(id);
  order.sweep = true;
  order.cursor.clear();
}

void Ledger::Rebuild(uint32_t table, const std::string& reason, bool links) {
  for (const uint32_t id : plan_.uses[table].feeds) {
    const View& feed = plan_.view(id);
    if (!tables_[table].wanted.doubted.contains(id))
      stage_.NoteGap(feed, {reason, feed.backfilled});
    if (feed.backfilled) Doubt(id);
  }
  RebuildKeys(table, links);
}

void Ledger::RebuildKeys(uint32_t table, bool links) {
  const TableUse& use = plan_.uses[table];
  for (const auto* ids : {&use.views, &use.rules}) {
    for (const uint32_t id : *ids) Doubt(id);
  }
  if (links && use.has_links()) {
    BuildOrder& order = tables_[table].wanted;
    order.links = order.sweep = true;
    order.cursor.clear();
  }
  RebuildDocuments(table);
  Place(table);
}

void Ledger::RebuildDocuments(uint32_t table) {
  for (const auto* ids : {&plan_.uses[table].documents, &plan_.uses[table].embedded_in}) {
    for (const uint32_t id : *ids) Rebuild(plan_.view(id));
  }
}

void Ledger::Rebuild(const View& view) {
  Doubt(view.id);
  Place(view.table);
}

void Ledger::Backfill(uint32_t table, uint64_t rows_per_second) {
  const TableUse& use = plan_.uses[table];
  for (const uint32_t id : use.Entries()) {
    const View& view = plan_.view(id);
    if (view.is_feed() && view.entry.shape != Shape::kEvents) continue;
    // What is loaded on demand is only dropped, and with new links a cascade may be missed.
    if (view.entry.on_demand || use.has_links()) Doubt(id);
    tables_[table].wanted.views.insert(id);
  }
  BuildOrder& order = tables_[table].wanted;
  order.links |= use.has_links();
  order.sweep = true;
  order.cursor.clear();
  order.rows_per_second = rows_per_second;
  Place(table);
  for (const uint32_t id : use.embedded_in) Rebuild(plan_.view(id));
}

std::set<uint32_t> Ledger::Descendants(uint32_t table) const {
  std::set<uint32_t> reached;
  for (std::vector<uint32_t> parents{table}; !parents.empty();) {
    const uint32_t parent = parents.back();
    parents.pop_back();
    for (const Link& link : plan_.uses[parent].children) {
      if (reached.insert(link.child).second) parents.push_back(link.child);
    }
  }
  return reached;
}

void Ledger::RebuildDescendants(uint32_t table, const std::string& reason, bool links) {
  for (const uint32_t descendant : Descendants(table)) Rebuild(descendant, reason, links);
}

void Ledger::Place(uint32_t table) {
  BuildOrder& order = tables_[table].wanted;
  if (order.number == 0 && (order.links || !order.views.empty())) {
    order.number = ++last_order_;
    open_.insert(order.number);
    wanted_.insert(table);
    ++revision_;
  }
  Changed(table);
}

void Ledger::SetHasStaleRows(uint32_t table, bool stale) {
  tables_[table].stale_rows = stale;
  unsaved_.insert(table);
}

std::vector<uint32_t> Ledger::Startable() const {
  std::vector<uint32_t> startable;
  for (const uint32_t table : wanted_) {
    if (tables_[table].running.number == 0) startable.push_back(table);
  }
  return startable;
}

const BuildOrder& Ledger::Start(uint32_t table) {
  Table& state = tables_[table];
  state.running = std::exchange(state.wanted, {});
  state.copied = false;
  state.rows_copied = 0;
  wanted_.erase(table);
  return state.running;
}

void Ledger::Advance(uint32_t table, const Key& cursor, uint64_t rows) {
  tables_[table].running.cursor = cursor;
  tables_[table].rows_copied += rows;
  unsaved_.insert(table);
}

void Ledger::Finish(uint32_t table) {
  open_.erase(std::exchange(tables_[table].running, {}).number);
  ++revision_;
  Changed(table);
}

bool Ledger::Built(const View& view) const {
  const Table& state = tables_[view.table];
  return !state.wanted.views.contains(view.id) && !state.running.views.contains(view.id);
}

void Ledger::Changed(uint32_t table) {
  const Table& state = tables_[table];
  for (const uint32_t id : plan_.uses[table].Entries()) {
    const bool ready = !state.wanted.doubted.contains(id) && !state.running.doubted.contains(id);
    if (ready == Ready(plan_.view(id))) continue;
    ready_from_[id] = ready ? stage_.next() : Freshness::kNotReady;
    stage_.Write();  // So that there is such a commit.
    ++revision_;
  }
  unsaved_.insert(table);
}

void Ledger::Save() {
  for (const uint32_t table : std::exchange(unsaved_, {})) {
    const Table& state = tables_[table];
    const auto progress = [&](const std::string& definition, bool stale, bool wanted,
                              bool running) {
      if (stale) return Progress{definition, false, true, {}};
      if (!wanted && !running) return Progress{definition, true, false, {}};
      const BuildOrder& order = wanted ? state.wanted : state.running;
      return Progress{definition, false, order.sweep, order.cursor};
    };
    const TableUse& use = plan_.uses[table];
    for (const uint32_t id : use.Entries()) {
      const View& view = plan_.view(id);
      const bool never_stale = view.is_document() || (view.is_feed() && !view.backfilled);
      SaveOne(ProgressKind(view), ProgressName(view),
              progress(view.definition, state.stale_rows && !never_stale,
                       state.wanted.views.contains(id), state.running.views.contains(id)));
    }
    if (!use.has_links()) continue;
    SaveOne(
        ProgressOf::kLinks, plan_.tables[table]->name,
        progress(use.link_definition, state.stale_rows, state.wanted.links, state.running.links));
  }
}

void Ledger::SaveOne(ProgressOf kind, const std::string& name, const Progress& progress) {
  Progress& saved = saved_.Of(kind)[name];
  if (saved == progress) return;
  saved = progress;
  stage_.Write().SetProgress(kind, name, &saved);
}

TableStatus Ledger::StatusOf(uint32_t table) const {
  const Table& state = tables_[table];
  TableStatus status{.table = plan_.tables[table]->name,
                     .state = "ready",
                     .rows_copied = state.rows_copied,
                     .rows_estimated = plan_.tables[table]->estimated_rows};
  if (state.running.number != 0) {
    status.state = state.copied ? "sweeping" : "copying";
  } else if (state.wanted.number != 0) {
    status.state = "copying";
    status.rows_copied = 0;
  }
  return status;
}

}  // namespace freshet
