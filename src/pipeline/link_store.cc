#include "pipeline/link_store.h"

#include <set>
#include <utility>

namespace freshet {
namespace {

// For one batch. More than this is no everyday cascade, and a rebuild does it in bounded memory.
constexpr size_t kMostFetchedLinks = 100'000;

}  // namespace

std::string LinkStore::KeyPrefix(uint32_t table, Row row) const {
  std::string prefix(1, '\0');
  AppendPacked(row, context_.plan.tables[table]->key, prefix);
  return prefix;
}

void LinkStore::WantCollated(const Link& link, Row row, const ColumnIds& columns) {
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = context_.plan.tables[link.child]->columns[link.child_columns[i]];
    if (column.collation.empty() || !row[columns[i]].has_value()) continue;
    Collated& collated = collated_[&column];
    std::string value(row[columns[i]].text());
    if (collated.keys.try_emplace(value).second) collated.wanted.push_back(std::move(value));
  }
}

void LinkStore::FetchCollated() {
  for (auto& [column, collated] : collated_) {
    if (collated.wanted.empty()) continue;
    const std::vector<std::string_view> values(collated.wanted.begin(), collated.wanted.end());
    std::vector<std::string> keys = context_.database.CollationKeys(*column, values);
    for (size_t i = 0; i < keys.size(); ++i) collated.keys[collated.wanted[i]] = std::move(keys[i]);
    collated.wanted.clear();
  }
}

std::string LinkStore::Prefix(const Link& link, Row row, const ColumnIds& columns) {
  WantCollated(link, row, columns);
  FetchCollated();
  Key values = KeyOf(row, columns);
  for (size_t i = 0; i < values.size(); ++i) {
    const Column& column = context_.plan.tables[link.child]->columns[link.child_columns[i]];
    if (!column.collation.empty()) values[i] = collated_[&column].keys[values[i]];
  }
  return static_cast<char>(link.number + 1) + Pack(values);
}

void LinkStore::Want(uint32_t table, std::string prefix) {
  Table& links = tables_[table];
  if (links.fetched.try_emplace(prefix, std::vector<std::string>()).second && !links.reset) {
    links.wanted.push_back(std::move(prefix));
  }
}

void LinkStore::Fetch() {
  for (auto& [table, links] : tables_) {
    if (links.wanted.empty()) continue;
    const std::vector<std::string> prefixes = std::exchange(links.wanted, {});
    auto found = context_.sink.FindLinks(context_.plan.tables[table]->name, prefixes,
                                         kMostFetchedLinks - fetched_links_);
    for (size_t i = 0; i < prefixes.size(); ++i) {
      auto& fetched = links.fetched[prefixes[i]];
      fetched = found ? std::optional(std::move((*found)[i])) : std::nullopt;
      fetched_links_ += fetched ? fetched->size() : 0;
    }
  }
}

std::optional<std::vector<Cell*>> LinkStore::Find(uint32_t table, const std::string& prefix) {
  Want(table, prefix);
  Fetch();
  const Table& links = tables_[table];
  const auto& fetched = links.fetched.at(prefix);
  if (!fetched) return std::nullopt;

  std::set<std::string_view> found(fetched->begin(), fetched->end());
  for (const Edits* edits : {&links.staged, &links.pending}) {
    for (auto edit = edits->lower_bound(prefix);
         edit != edits->end() && edit->first.starts_with(prefix); ++edit) {
      if (edit->second) {
        found.insert(edit->first);
      } else {
        found.erase(edit->first);
      }
    }
  }
  std::vector<Cell*> rows;
  for (const std::string_view link : found) {
    Cell* row = rows.emplace_back(arena_.Make<Cell>(context_.plan.tables[table]->columns.size()));
    const std::string_view packed = arena_.Copy(link.substr(prefix.size()));
    if (!Unpack(packed, context_.plan.uses[table].link_columns, row)) return std::nullopt;
  }
  return rows;
}

void LinkStore::Set(uint32_t table, Row row, bool present) {
  const TableUse& use = context_.plan.uses[table];
  const std::string packed = Pack(row, use.link_columns);
  Edits& pending = tables_[table].pending;
  pending[KeyPrefix(table, row) + packed] = present;
  for (const Link& link : use.parents) {
    if (!HasValues(row, link.child_columns)) continue;
    pending[Prefix(link, row, link.child_columns) + packed] = present;
  }
}

void LinkStore::Reset(uint32_t table) {
  tables_[table] = {.reset = true};
  context_.stage.Write().ResetLinks(context_.plan.tables[table]->name, true);
}

void LinkStore::Committed() {
  for (auto& [table, links] : tables_) {
    links.reset = false;
    links.staged.clear();
  }
  std::erase_if(tables_, [](const auto& table) { return table.second.pending.empty(); });
}

void LinkStore::Flush() {
  for (auto& [table, links] : tables_) {
    for (const bool present : {false, true}) {  // Like writes in a row share a command.
      for (const auto& [link, wanted] : links.pending) {
        if (wanted != present) continue;
        context_.stage.Write().SetLink(context_.plan.tables[table]->name, link, present);
      }
    }
    links.pending.merge(links.staged);  // Where both have a link, the newer stays.
    links.staged = std::exchange(links.pending, {});
    links.fetched.clear();
  }
  collated_.clear();
  arena_.Clear();
  fetched_links_ = 0;
}

}  // namespace freshet
