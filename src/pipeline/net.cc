#include "pipeline/net.h"

#include <algorithm>

namespace freshet {

bool SameInBoth(const NetRow& row, bool unmoved, const ColumnIds& columns) {
  return row.before != nullptr && row.after != nullptr &&
         std::ranges::all_of(columns, [&](uint32_t id) {
           const Cell after = row.after[id];
           return after.is_hole() ? unmoved && after.is_unchanged() : after == row.before[id];
         });
}

std::pair<uint32_t, bool> Net::Find(uint32_t table, Row row) {
  name_.assign(reinterpret_cast<const char*>(&table), sizeof table);
  AppendPacked(row, tables_[table]->key, name_);
  char* const copy = arena_.Reserve(name_.size());
  const std::string_view name(copy, name_.copy(copy, name_.size()));
  const auto [entry, added] = numbers_.try_emplace(name, static_cast<uint32_t>(rows_.size()));
  if (added) rows_.push_back({table, arena_.Take(name.size()).substr(sizeof table)});
  return {entry->second, added};
}

void Net::Add(const Change& change) {
  if (change.op == Op::kUpdate) {
    AddUpdate(change);
    return;
  }
  const auto [number, added] =
      Find(change.table, change.op == Op::kDelete ? change.before : change.after);
  NetRow& row = rows_[number];
  if (added && change.op == Op::kDelete) row.before = change.before;
  if (added && change.op == Op::kReread) {
    const size_t width = tables_[change.table]->columns.size();
    row.before = arena_.Make<Cell>(width);
    std::copy_n(change.after, width, row.before);
  }
  row.after = change.op == Op::kDelete ? nullptr : change.after;
  row.origin = NetRow::kNoOrigin;
}

void Net::AddUpdate(const Change& change) {
  const TableSchema& table = *tables_[change.table];
  const auto [from, added] = Find(change.table, change.before);
  if (added) {
    rows_[from].before = change.before;
    rows_[from].origin = from;
  }
  const Row previous = rows_[from].after;
  const uint32_t origin = rows_[from].origin;
  for (size_t id = 0; id < table.columns.size(); ++id) {
    Cell& cell = change.after[id];
    if (!cell.is_unchanged()) continue;
    if (!change.before[id].is_hole()) {
      cell = change.before[id];
    } else if (!added) {
      cell = previous == nullptr ? Cell() : previous[id];
    }
  }
  rows_[from].after = nullptr;
  rows_[from].origin = NetRow::kNoOrigin;

  const bool moved = Differ(change.before, change.after, table.key);
  const uint32_t number = moved ? Find(change.table, change.after).first : from;
  NetRow& to = rows_[number];
  to.after = change.after;
  to.origin = origin;
}

void Net::Clear() {
  const size_t size = rows_.size();
  numbers_.clear();
  numbers_.reserve(size);  // The next batch is most likely as large.
  rows_.clear();
  arena_.Clear();
}

}  // namespace freshet
