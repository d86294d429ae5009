#include "pipeline/ledger.h"

#include <optional>
#include <utility>

namespace freshet {
namespace {

std::string ProgressName(const View& view) {
  return view.is_rule() ? view.schema->name + " " + view.pattern.text() : view.pattern.text();
}

}  // namespace

Ledger::Ledger(const Plan& plan, Stage& stage, const Checkpoint& stored,
               const std::set<std::string>& occupied)
    : plan_(plan),
      stage_(stage),
      tables_(plan.tables.size()),
      ready_from_(plan.size(), UINT64_MAX) {
  for (const auto& [name, progress] : stored.views) saved_[{ProgressOf::kView, name}] = progress;
  for (const auto& [name, progress] : stored.links) saved_[{ProgressOf::kLinks, name}] = progress;
  for (uint32_t table = 0; table < tables_.size(); ++table) Resume(table, stored, occupied);
  Forget(stored);
}

// Drops the links and rules that the plan no longer has. Views have keys to remove first.
void Ledger::Forget(const Checkpoint& stored) {
  auto links = stored.links;
  for (size_t table = 0; table < tables_.size(); ++table) {
    if (!plan_.uses[table].parents.empty()) links.erase(plan_.tables[table]->name);
  }
  for (const auto& [table, progress] : links) {
    stage_.Write().ResetLinks(table, false);
    stage_.Write().SetProgress(ProgressOf::kLinks, table, nullptr);
  }
  auto rules = stored.rules;
  for (const View& rule : plan_.rules) rules.erase(ProgressName(rule));
  for (const auto& [name, progress] : rules)
    stage_.Write().SetProgress(ProgressOf::kRule, name, nullptr);
}

std::vector<uint32_t> Ledger::ViewsAndRules(uint32_t table) const {
  std::vector<uint32_t> ids = plan_.uses[table].views;
  ids.insert(ids.end(), plan_.uses[table].rules.begin(), plan_.uses[table].rules.end());
  return ids;
}

void Ledger::Resume(uint32_t table, const Checkpoint& stored,
                    const std::set<std::string>& occupied) {
  BuildOrder& order = tables_[table].wanted;
  const bool log_continues = !stored.position.empty();
  std::optional<Key> cursor;
  // Whether one part needs building. The parts of a table resume only from a cursor they share.
  const auto owed = [&](const std::map<std::string, Progress>& all, const std::string& name,
                        const std::string& definition) {
    const auto found = all.find(name);
    const bool known = found != all.end();
    const bool valid = known && log_continues && found->second.definition == definition;
    if (valid && found->second.ready) return false;
    order.sweep |= valid ? found->second.sweep : known || occupied.contains(name);
    const Key own = valid ? found->second.cursor : Key();
    cursor = cursor.value_or(own) == own ? own : Key();
    return true;
  };

  const TableUse& use = plan_.uses[table];
  order.links =
      !use.parents.empty() && owed(stored.links, plan_.tables[table]->name, use.link_definition);
  for (const uint32_t id : ViewsAndRules(table)) {
    const View& view = plan_.view(id);
    if (owed(view.is_rule() ? stored.rules : stored.views, ProgressName(view), view.definition)) {
      order.views.insert(id);
      order.sweep |= view.is_rule();  // Nothing has kept its keys true so far.
    } else if (order.links) {
      // Until the links are whole, cascades miss rows that this view holds.
      order.views.insert(id);
      order.sweep = true;
      cursor = Key();
    }
  }
  order.cursor = cursor.value_or(Key());
  Place(table);
}

void Ledger::Rebuild(uint32_t table, bool links) {
  const TableUse& use = plan_.uses[table];
  BuildOrder& order = tables_[table].wanted;
  for (const uint32_t id : ViewsAndRules(table)) order.views.insert(id);
  order.links |= links && !use.parents.empty();
  order.sweep = true;
  order.cursor.clear();
  Place(table);
}

void Ledger::Rebuild(const View& rule) {
  tables_[rule.table].wanted.views.insert(rule.id);
  tables_[rule.table].wanted.sweep = true;
  Place(rule.table);
}

void Ledger::RebuildDescendants(uint32_t table, bool links) {
  std::set<uint32_t> reached;
  for (std::vector<uint32_t> parents{table}; !parents.empty();) {
    const uint32_t parent = parents.back();
    parents.pop_back();
    for (const Link& link : plan_.uses[parent].children) {
      if (reached.insert(link.child).second) parents.push_back(link.child);
    }
  }
  for (const uint32_t descendant : reached) Rebuild(descendant, links);
}

void Ledger::Place(uint32_t table) {
  BuildOrder& order = tables_[table].wanted;
  if (order.number == 0 && (order.links || !order.views.empty())) {
    order.number = ++last_order_;
    open_.insert(order.number);
    wanted_.insert(table);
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
  Changed(table);
}

void Ledger::Changed(uint32_t table) {
  const Table& state = tables_[table];
  for (const uint32_t id : ViewsAndRules(table)) {
    const bool ready = !state.wanted.views.contains(id) && !state.running.views.contains(id);
    if (ready == Ready(plan_.view(id))) continue;
    ready_from_[id] = ready ? stage_.next() : UINT64_MAX;
    stage_.Write();  // So that there is such a commit.
    ++revision_;
  }
  unsaved_.insert(table);
}

void Ledger::Save() {
  for (const uint32_t table : std::exchange(unsaved_, {})) {
    const Table& state = tables_[table];
    const auto progress = [&](const std::string& definition, bool wanted, bool running) {
      if (state.stale_rows) return Progress{definition, false, true, {}};
      if (!wanted && !running) return Progress{definition, true, false, {}};
      const BuildOrder& order = wanted ? state.wanted : state.running;
      return Progress{definition, false, order.sweep, order.cursor};
    };
    const TableUse& use = plan_.uses[table];
    for (const uint32_t id : ViewsAndRules(table)) {
      const View& view = plan_.view(id);
      SaveOne(view.is_rule() ? ProgressOf::kRule : ProgressOf::kView, ProgressName(view),
              progress(view.definition, state.wanted.views.contains(id),
                       state.running.views.contains(id)));
    }
    if (use.parents.empty()) continue;
    SaveOne(ProgressOf::kLinks, plan_.tables[table]->name,
            progress(use.link_definition, state.wanted.links, state.running.links));
  }
}

void Ledger::SaveOne(ProgressOf kind, const std::string& name, Progress progress) {
  Progress& saved = saved_[{kind, name}];
  if (saved == progress) return;
  saved = std::move(progress);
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
