#include "core/schema.h"

#include <algorithm>

namespace freshet {

std::optional<uint32_t> TableSchema::FindColumn(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  if (found == columns.end()) return std::nullopt;
  return static_cast<uint32_t>(found - columns.begin());
}

TableSchema TableSchema::Narrow(const std::vector<bool>& keep) const {
  TableSchema narrow = *this;
  narrow.columns.clear();
  ColumnIds new_ids(columns.size());
  for (size_t id = 0; id < columns.size(); ++id) {
    new_ids[id] = static_cast<uint32_t>(narrow.columns.size());
    if (keep[id]) narrow.columns.push_back(columns[id]);
  }
  std::erase_if(narrow.unique_indexes, [&](const ColumnIds& index) {
    return !std::ranges::all_of(index, [&](uint32_t id) { return keep[id]; });
  });
  for (uint32_t& id : narrow.key) id = new_ids[id];
  for (ColumnIds& index : narrow.unique_indexes) {
    for (uint32_t& id : index) id = new_ids[id];
  }
  return narrow;
}

}  // namespace freshet
