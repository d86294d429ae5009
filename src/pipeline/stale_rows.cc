#include "pipeline/stale_rows.h"

#include <algorithm>

namespace freshet {
namespace {

constexpr size_t kMostStaleRows = 100'000;

}  // namespace

void StaleRows::Mark(uint32_t table, std::string_view key) {
  Table& rows = tables_[table];
  if (!rows.marks.try_emplace(std::string(key), last_mark_ + 1).second) return;
  rows.by_age.emplace(++last_mark_, key);
  if (rows.marks.size() == 1) ledger_.SetHasStaleRows(table, true);
  if (rows.marks.size() <= kMostStaleRows) return;
  tables_.erase(table);
  ledger_.SetHasStaleRows(table, false);
  ledger_.Rebuild(table);
}

void StaleRows::Unmark(uint32_t table, std::string_view key) {
  const auto rows = tables_.find(table);
  if (rows == tables_.end()) return;
  const auto mark = rows->second.marks.extract(std::string(key));
  if (!mark) return;
  rows->second.by_age.erase(mark.mapped());
  if (!rows->second.marks.empty()) return;
  tables_.erase(rows);
  ledger_.SetHasStaleRows(table, false);
}

bool StaleRows::Has(uint32_t table, std::string_view key) const {
  const auto rows = tables_.find(table);
  return rows != tables_.end() && rows->second.marks.contains(std::string(key));
}

uint32_t StaleRows::OldestTable() const {
  return std::ranges::min_element(
             tables_, {}, [](const auto& rows) { return rows.second.by_age.begin()->first; })
      ->first;
}

bool StaleRows::ReadUpTo(uint64_t mark) const {
  return empty() || tables_.at(OldestTable()).by_age.begin()->first > mark;
}

StaleRows::Taken StaleRows::Peek(uint32_t table, size_t most) const {
  Taken taken{table};
  for (const auto& [mark, key] : tables_.at(table).by_age) {
    if (taken.keys.size() == most) break;
    taken.keys.push_back(key);
  }
  return taken;
}

void StaleRows::Release(const Taken& taken, const std::vector<std::string>& again) {
  for (const std::string& key : taken.keys) Unmark(taken.table, key);
  for (const std::string& key : again) Mark(taken.table, key);
}

}  // namespace freshet
