#include "sources/mysql/followed_tables.h"

#include <algorithm>

#include "core/byte_reader.h"
#include "core/text.h"

namespace freshet::mysql {

FollowedTables::FollowedTables(TableList tables, Flavor flavor, bool fold_case, ServerFacts& facts)
    : tables_(std::move(tables)), flavor_(flavor), fold_case_(fold_case), facts_(&facts) {
  for (uint32_t id = 0; id < tables_.size(); ++id) {
    // A table that is missing from the database has a schema that no catalog made.
    if (!tables_[id]->detail.has_value()) continue;
    const TableName& name = DetailOf(*tables_[id]).name;
    by_name_[KeyOf(name.database, name.table)].table = id;
    has_events_ |= tables_[id]->has_events;
  }
}

std::optional<uint32_t> FollowedTables::Find(const TableName& name) const {
  const auto found = by_name_.find(KeyOf(name.database, name.table));
  return found == by_name_.end() ? std::nullopt : std::optional(found->second.table);
}

const std::string& FollowedTables::KeyOf(std::string_view database, std::string_view table) const {
  key_.assign(database).append(1, '\0').append(table);
  if (fold_case_) key_ = Lower(key_);
  return key_;
}

const Layout* FollowedTables::LayoutOf(std::string_view table_map) {
  ByteReader reader(table_map);
  const std::string_view database = reader.Bytes(reader.Byte());
  reader.Byte();
  const std::string_view table = reader.Bytes(reader.Byte());
  reader.Byte();
  const auto found = by_name_.find(KeyOf(database, table));
  if (found == by_name_.end()) return nullptr;

  auto& [id, layouts] = found->second;
  if (const auto known = layouts.find(reader.rest()); known != layouts.end()) return &known->second;
  Layout layout = ParseLayout(reader.rest(), *tables_[id], flavor_, *facts_);
  layout.table = id;
  shape_changed_ |= !layout.as_cataloged || !layouts.empty();
  return &layouts.emplace(reader.rest(), std::move(layout)).first->second;
}

void FollowedTables::AddAll(TableSet& out) const {
  AddIf([](const TableName&) { return true; }, false, out);
}

void FollowedTables::AddTable(const TableName& name, bool cascading, TableSet& out) const {
  AddIf(
      [&](const TableName& other) {
        return SameName(name.table, other.table) && SameName(name.database, other.database);
      },
      cascading, out);
}

void FollowedTables::AddDatabase(std::string_view database, bool cascading, TableSet& out) const {
  AddIf([&](const TableName& other) { return SameName(database, other.database); }, cascading, out);
}

void FollowedTables::AddIf(const std::function<bool(const TableName&)>& test, bool cascading,
                           TableSet& out) const {
  for (const auto& [key, shapes] : by_name_) {
    const TableDetail& detail = DetailOf(*tables_[shapes.table]);
    if (test(detail.name) || (cascading && std::ranges::any_of(detail.ancestors, test))) {
      out.insert(shapes.table);
    }
  }
}

bool FollowedTables::SameName(std::string_view a, std::string_view b) const {
  if (!fold_case_) return a == b;
  // The server folds letters outside ASCII too. Leaving them out can only match more.
  const auto fold = [](std::string_view name) {
    std::string folded = Lower(name);
    std::erase_if(folded, [](char c) { return static_cast<uint8_t>(c) >= 0x80; });
    return folded;
  };
  return fold(a) == fold(b);
}

}  // namespace freshet::mysql
