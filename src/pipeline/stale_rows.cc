#include "pipeline/stale_rows.h"

#include <algorithm>

namespace freshet {
namespace {

constexpr size_t kMostStaleRows = 100'000;

}  // namespace

void StaleRows::Mark(uint32_t table, std::string_view key) {
  Table& rows = tables_[table];
  Marks& marks = rows.marks[std::string(key)];
  if (marks.reading && marks.since_read == 0) marks.since_read = ++last_mark_;
  if (marks.first != 0) return;
  marks.first = ++last_mark_;
  rows.by_age.emplace(marks.first, key);
  if (rows.marks.size() == 1) ledger_.SetHasStaleRows(table, true);
  if (rows.marks.size() <= kMostStaleRows) return;
  tables_.erase(table);
  ledger_.SetHasStaleRows(table, false);
  ledger_.Rebuild(table, "too many of its rows were logged in part");
}

void StaleRows::MarkUnlinked(uint32_t table, std::string_view key) {
  tables_[table].unlinked = true;
  Mark(table, key);
}

void StaleRows::Unmark(uint32_t table, std::string_view key) {
  const auto rows = tables_.find(table);
  if (rows == tables_.end()) return;
  const auto mark = rows->second.marks.extract(std::string(key));
  if (!mark) return;
  rows->second.by_age.erase(mark.mapped().first);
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

std::vector<std::string> StaleRows::BeginRead(uint32_t table, size_t most) {
  Table& rows = tables_.at(table);
  std::vector<std::string> keys;
  for (const auto& [mark, key] : rows.by_age) {
    if (keys.size() == most) break;
    rows.marks.at(key) = {.first = mark, .reading = true};
    keys.push_back(key);
  }
  return keys;
}

void StaleRows::EndRead(uint32_t table, const std::string& key) {
  if (!Has(table, key)) return;
  Table& rows = tables_.at(table);
  Marks& marks = rows.marks.at(key);
  if (!marks.reading) return;  // It was written, and then marked anew.
  if (marks.since_read == 0) {
    Unmark(table, key);
    return;
  }
  rows.by_age.erase(marks.first);
  marks = {.first = marks.since_read};
  rows.by_age.emplace(marks.first, key);
}

}  // namespace freshet
