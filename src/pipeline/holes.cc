#include "pipeline/holes.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

namespace freshet {
namespace {

// Of a row that has kept its key.
bool NeedsPatch(const NetRow& row, const View& view) {
  return HasHole(row.after, view.inputs) && !SameInBoth(row, true, view.inputs);
}

}  // namespace

void Holes::Mend(std::vector<NetRow>& rows) {
  MarkPatches(rows);
  Recall(rows);
}

void Holes::MarkPatches(std::vector<NetRow>& rows) {
  const Plan& plan = context_.plan;
  std::map<uint32_t, std::pair<std::vector<std::string>, std::vector<NetRow*>>> asked;  // By view.
  for (uint32_t i = 0; i < rows.size(); ++i) {
    NetRow& row = rows[i];
    row.patched = row.origin == i && MayPatch(row);
    if (!row.patched) continue;
    for (const uint32_t id : plan.uses[row.table].views) {
      if (!NeedsPatch(row, plan.views[id])) continue;
      auto& [keys, owners] = asked[id];
      keys.push_back(plan.views[id].KeyFor(row.after));
      owners.push_back(&row);
      // The sink answers as of its last commit.
      row.patched &= context_.stage.version(keys.back()) != context_.stage.next();
    }
  }
  for (const auto& [id, of_view] : asked) {
    const auto& [keys, owners] = of_view;
    const std::vector<bool> can = context_.sink.CanPatch(plan.views[id], keys);
    for (size_t i = 0; i < keys.size(); ++i) owners[i]->patched &= can[i];
  }
}

bool Holes::MayPatch(const NetRow& row) const {
  const TableUse& use = context_.plan.uses[row.table];
  const auto stays_in_place = [&](uint32_t id) {
    const View& view = context_.plan.views[id];
    if (!SameInBoth(row, true, view.identity) || HasHole(row.after, view.identity)) return false;
    const auto unknown = [&](uint32_t column) { return row.after[column].is_unknown(); };
    const auto undecided = [&](const Filter& filter) { return row.after[filter.column].is_hole(); };
    return !NeedsPatch(row, view) ||
           (ledger_.Ready(view) && std::ranges::none_of(view.inputs, unknown) &&
            std::ranges::none_of(view.filters, undecided));
  };
  const auto has_hole = [&](uint32_t id) {
    return HasHole(row.after, context_.plan.views[id].inputs);
  };
  // Events, and a row that a waiting read will leave to the stream, must be whole.
  return std::ranges::any_of(use.views, has_hole) && use.feeds.empty() &&
         !stale_.Has(row.table, row.key) && !context_.windows.Watches(row.table, row.key) &&
         std::ranges::all_of(use.views, stays_in_place);
}

void Holes::Recall(std::vector<NetRow>& rows) {
  const Plan& plan = context_.plan;
  std::map<uint32_t, std::vector<const NetRow*>> wanted;  // By table, those whose `before` to fill.
  std::vector<uint32_t> unfilled;
  for (uint32_t i = 0; i < rows.size(); ++i) {
    const NetRow& row = rows[i];
    if (row.patched || (row.before == nullptr && row.origin == NetRow::kNoOrigin)) continue;
    bool lacks_new = false;
    bool lacks_old_key = false;
    for (const uint32_t id : plan.uses[row.table].views) {
      const View& view = plan.views[id];
      lacks_new |= row.origin != NetRow::kNoOrigin && HasHole(row.after, view.inputs);
      lacks_old_key |= row.before != nullptr && HasHole(row.before, view.identity);
    }
    if (lacks_new) {
      wanted[row.table].push_back(&rows[row.origin]);
      unfilled.push_back(i);
    }
    const bool asked = lacks_new && row.origin == i;
    if (lacks_old_key && !asked) wanted[row.table].push_back(&row);
  }

  for (const auto& [table, some] : wanted) {
    for (const Shape shape : {Shape::kHash, Shape::kJson}) {
      for (const uint32_t id : plan.uses[table].views) {
        const View& view = plan.views[id];
        if (view.entry.shape == shape && view.primary && ledger_.Ready(view))
          RecallFrom(view, some);
      }
    }
  }
  for (const uint32_t i : unfilled) {
    const Row before = rows[rows[i].origin].before;
    for (size_t id = 0; id < plan.tables[rows[i].table]->columns.size(); ++id) {
      if (rows[i].after[id].is_unchanged() && !before[id].is_hole()) rows[i].after[id] = before[id];
    }
  }
}

void Holes::RecallFrom(const View& view, const std::vector<const NetRow*>& rows) {
  std::vector<std::string> keys;
  std::vector<Cell*> targets;
  for (const NetRow* row : rows) {
    if (!HasHole(row->before, view.columns) || stale_.Has(row->table, row->key)) continue;
    std::string key = view.KeyFor(row->before);
    if (context_.stage.version(key) == context_.stage.next()) continue;  // Not in the sink yet.
    keys.push_back(std::move(key));
    targets.push_back(row->before);
  }
  if (keys.empty()) return;
  const std::vector<Row> stored = context_.sink.Recall(view, keys, recalled_);
  for (size_t i = 0; i < stored.size(); ++i) {
    if (stored[i] == nullptr) continue;
    for (const uint32_t id : view.columns) {
      if (targets[i][id].is_hole()) targets[i][id] = stored[i][id];
    }
  }
}

}  // namespace freshet
