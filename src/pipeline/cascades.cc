#include "pipeline/cascades.h"

#include <algorithm>

namespace freshet {
namespace {

using Action = Cascade::Action;

// InnoDB fails a statement whose cascades go deeper than 15.
constexpr int kMostCascadeDepth = 32;
constexpr const char* kUnseenCascade =
    "a foreign key's action may have deleted or changed rows, which this database does not log";

Action ActionOf(const Link& link, const Change& change) {
  if (!change.cascades) return Action::kNone;
  if (change.op == Op::kDelete) return link.on_delete;
  const bool changed = change.op == Op::kUpdate && !KeepsColumns(change, link.parent_columns);
  return changed ? link.on_update : Action::kNone;
}

bool MovesKey(const Link& link, const TableSchema& child) {
  return std::ranges::find_first_of(link.child_columns, child.key) != link.child_columns.end();
}

}  // namespace

void Cascades::Expand(std::span<const Change> changes, const Consumer& consume) {
  if (!context_.plan.keeps_links) {
    for (const Change& change : changes) consume(change);
    return;
  }
  Prefetch(changes);
  std::vector<Change> level;
  for (const Change& change : changes) {
    const TableUse& use = context_.plan.uses[change.table];
    if (use.has_links() && change.op != Op::kReset) Relink(change);
    consume(change);
    if (use.children.empty()) continue;

    Fire(change, consume, level);
    for (int depth = 0; !level.empty() && depth < kMostCascadeDepth; ++depth) {
      const std::vector<Change> causes = std::exchange(level, {});
      Prefetch(causes);
      for (const Change& cause : causes) Fire(cause, consume, level);
    }
    if (!std::exchange(level, {}).empty())
      ledger_.RebuildDescendants(change.table, kUnseenCascade, true);
  }
}

std::set<uint32_t> Cascades::Reach(std::span<const Change> changes) const {
  std::set<uint32_t> reached;
  for (const Change& change : changes) {
    for (const Link& link : context_.plan.uses[change.table].children) {
      if (ActionOf(link, change) == Action::kNone || !reached.insert(link.child).second) continue;
      reached.merge(ledger_.Descendants(link.child));
    }
  }
  return reached;
}

void Cascades::NoteGaps(std::span<const Change> changes) {
  for (const uint32_t table : Reach(changes)) {
    for (const uint32_t id : context_.plan.uses[table].feeds) {
      context_.stage.NoteGap(context_.plan.view(id), {kUnseenCascade});
    }
  }
}

void Cascades::Prefetch(std::span<const Change> changes) {
  std::vector<std::pair<const Link*, Row>> fired;
  for (const Change& change : changes) {
    const TableUse& use = context_.plan.uses[change.table];
    for (const Link& link : use.children) {
      if (ActionOf(link, change) == Action::kNone) continue;
      if (!HasValues(change.before, link.parent_columns)) continue;
      links_.WantCollated(link, change.before, link.parent_columns);
      fired.emplace_back(&link, change.before);
    }
    if (use.parents.empty()) continue;
    if (KeepsColumns(change, use.link_columns) && AllLinked(change.table)) continue;
    for (const Link& link : use.parents) {
      if (change.before != nullptr) links_.WantCollated(link, change.before, link.child_columns);
      if (change.after != nullptr) links_.WantCollated(link, change.after, link.child_columns);
    }
    if (NeedsRecord(change)) {
      links_.Want(change.table, links_.KeyPrefix(change.table, change.before));
    }
  }
  links_.FetchCollated();
  for (const auto& [link, row] : fired) {
    links_.Want(link->child, links_.Prefix(*link, row, link->parent_columns));
  }
  links_.Fetch();
}

bool Cascades::NeedsRecord(const Change& change) const {
  return change.before != nullptr &&
         HasHole(change.before, context_.plan.uses[change.table].link_columns);
}

void Cascades::Relink(const Change& change) {
  const uint32_t table = change.table;
  const ColumnIds& columns = context_.plan.uses[table].link_columns;
  // A read that would have linked a row leaves it to the stream once the stream touches it.
  if (KeepsColumns(change, columns) && AllLinked(table)) return;

  if (NeedsRecord(change)) {
    const auto records = links_.Find(table, links_.KeyPrefix(table, change.before));
    if (!records) ledger_.Rebuild(table, kUnseenCascade);
    if (records && !records->empty()) {
      for (const uint32_t id : columns) change.before[id] = records->front()[id];
    }
  }
  if (change.before != nullptr && !NeedsRecord(change)) links_.Set(table, change.before, false);
  if (change.after == nullptr) return;
  for (const uint32_t id : columns) {
    if (change.after[id].is_unchanged()) change.after[id] = change.before[id];
  }
  if (HasHole(change.after, columns)) {
    stale_.MarkUnlinked(table, Pack(change.after, context_.plan.tables[table]->key));
  } else {
    links_.Set(table, change.after, true);
  }
}

void Cascades::Fire(const Change& change, const Consumer& consume, std::vector<Change>& effects) {
  for (const Link& link : context_.plan.uses[change.table].children) {
    const Action action = ActionOf(link, change);
    if (action == Action::kNone) continue;
    std::optional<std::vector<Cell*>> children;
    const bool needs_new_key = action == Action::kCascade && change.op == Op::kUpdate;
    const bool new_key_known =
        !needs_new_key || std::ranges::none_of(link.parent_columns, [&](uint32_t id) {
          return change.after[id].is_unknown();
        });
    if (new_key_known && !HasHole(change.before, link.parent_columns)) {
      if (!HasValues(change.before, link.parent_columns)) continue;  // Nothing refers to NULL.
      const std::string prefix = links_.Prefix(link, change.before, link.parent_columns);
      context_.windows.NoteCascade(link.child, prefix);
      children = links_.Find(link.child, prefix);
    }
    if (!children) {
      ledger_.Rebuild(link.child, kUnseenCascade);
      ledger_.RebuildDescendants(link.child, kUnseenCascade, true);
      continue;
    }
    // A child that has no links yet is read later, but its own children may be in the sink now.
    if (!AllLinked(link.child)) {
      // Unless it moves to a key that the read has passed, or is not looking for.
      const bool moves = needs_new_key && MovesKey(link, *context_.plan.tables[link.child]);
      if (moves) ledger_.Rebuild(link.child, kUnseenCascade);
      ledger_.RebuildDescendants(link.child, kUnseenCascade, moves);
      ledger_.RebuildDocuments(link.child);
    }
    for (Cell* child : *children) {
      Change& effect = effects.emplace_back(Effect(link, action, change, child));
      effect.origin = change.origin;
      effect.offset = change.offset;
      Relink(effect);
      consume(effect);
    }
  }
}

Change Cascades::Effect(const Link& link, Action action, const Change& cause, Cell* child) {
  if (action == Action::kCascade && cause.op == Op::kDelete) {
    return {.op = Op::kDelete, .table = link.child, .before = child};
  }
  const TableSchema& table = *context_.plan.tables[link.child];
  Cell* after = links_.arena().Make<Cell>(table.columns.size());
  for (size_t id = 0; id < table.columns.size(); ++id) {
    if (!child[id].is_hole()) {
      after[id] = child[id];
    } else if (!table.columns[id].generated) {
      after[id] = Cell::Unchanged();
    }
  }
  for (size_t i = 0; i < link.child_columns.size(); ++i) {
    const uint32_t id = link.parent_columns[i];
    const Cell value = action == Action::kSetNull ? Cell::Null() : cause.after[id];
    // InnoDB copies only the columns that changed; the child may spell the others differently.
    const bool kept = action == Action::kCascade && (value.is_hole() || value == cause.before[id]);
    if (!kept) after[link.child_columns[i]] = value;
  }
  return {.op = Op::kUpdate, .table = link.child, .before = child, .after = after};
}

void Cascades::AddRows(uint32_t table, std::span<const Row> rows) {
  for (const Link& link : context_.plan.uses[table].parents) {
    for (const Row row : rows) links_.WantCollated(link, row, link.child_columns);
  }
  for (const Row row : rows) links_.Set(table, row, true);
  links_.Flush();
}

void Cascades::ReplaceRows(uint32_t table, std::span<const std::pair<Row, Row>> rows) {
  if (!context_.plan.uses[table].has_links()) return;
  for (const auto& [key, row] : rows) links_.Want(table, links_.KeyPrefix(table, key));
  std::vector<Row> present;
  for (const auto& [key, row] : rows) {
    const auto records = links_.Find(table, links_.KeyPrefix(table, key));
    if (!records) {
      ledger_.Rebuild(table, kUnseenCascade);
      break;
    }
    for (const Row record : *records) links_.Set(table, record, false);
    if (row != nullptr) present.push_back(row);
  }
  AddRows(table, present);
}

bool Cascades::Reached(const Window& window, uint32_t table, Row row) {
  if (!window.saw_cascade()) return false;
  return std::ranges::any_of(context_.plan.uses[table].parents, [&](const Link& link) {
    return HasValues(row, link.child_columns) &&
           window.SawCascade(links_.Prefix(link, row, link.child_columns));
  });
}

}  // namespace freshet
