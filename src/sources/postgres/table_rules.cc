#include "sources/postgres/table_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "core/text.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

// From this version on the log can carry stored generated columns, and UPDATE fails on a published
// table whose replica identity has a generated column that the log does not carry.
constexpr int kPublishesGenerated = 18;

std::string SetFullIdentity(const Relation& relation) {
  return fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL;", relation.sql_name);
}

template <typename Predicate>
const UniqueIndex* FindIndex(const Relation& relation, Predicate wanted) {
  const auto found = std::ranges::find_if(relation.indexes, wanted);
  return found == relation.indexes.end() ? nullptr : &*found;
}

// The index whose columns the log gives for an old row, if the identity is one.
const UniqueIndex* IdentityIndex(const Relation& relation) {
  return FindIndex(relation, [&](const UniqueIndex& index) {
    return index.immediate && ((relation.identity == 'd' && index.primary) ||
                               (relation.identity == 'i' && index.identity));
  });
}

const UniqueIndex* KeyIndex(const Relation& relation) {
  if (const UniqueIndex* const identity = IdentityIndex(relation)) return identity;
  return FindIndex(relation, [&](const UniqueIndex& index) {
    return std::ranges::none_of(
        index.columns, [&](const std::string& name) { return relation.Find(name)->nullable; });
  });
}

bool HasVirtualColumn(const Relation& relation) {
  return std::ranges::count(relation.attributes, 'v', &Attribute::generated) > 0;
}

// `root` and all below it, each once.
std::vector<RelationPtr> Family(const Relations& relations, const RelationPtr& root) {
  std::vector<RelationPtr> family = {root};
  std::set<uint32_t> seen = {root->oid};
  for (size_t next = 0; next < family.size(); ++next) {
    const RelationPtr parent = family[next];
    for (const uint32_t child : parent->children) {
      if (seen.insert(child).second) family.push_back(relations.at(child));
    }
  }
  return family;
}

Error Unfit(const Relation& relation, std::string_view fault, std::string cure) {
  return {ErrorKind::kConfig, fmt::format("table {} {}", relation.sql_name, fault),
          std::move(cure)};
}

std::optional<Error> StorageProblem(const Relation& leaf) {
  if (leaf.kind == 'f') {
    return Unfit(leaf, "is a foreign table, whose changes are not in this database's log",
                 "mirror it from the database that stores it");
  }
  if (!leaf.logged) {
    return Unfit(leaf, "is unlogged, so its changes are not in the log",
                 fmt::format("ALTER TABLE {} SET LOGGED;", leaf.sql_name));
  }
  return std::nullopt;
}

std::optional<Error> IdentityProblem(const Relation& leaf, const UniqueIndex& key) {
  if (leaf.identity == 'f') {
    if (!HasVirtualColumn(leaf)) return std::nullopt;
    return Unfit(leaf,
                 "has REPLICA IDENTITY FULL and a virtual generated column, so publishing it "
                 "would make UPDATE and DELETE fail",
                 fmt::format("ALTER TABLE {} REPLICA IDENTITY DEFAULT;", leaf.sql_name));
  }
  const UniqueIndex* const identity = IdentityIndex(leaf);
  if (identity == nullptr) {
    return Unfit(leaf,
                 "has no replica identity (such as a primary key that is not deferrable), so "
                 "publishing it would make UPDATE and DELETE fail",
                 SetFullIdentity(leaf));
  }
  for (const std::string& column : key.columns) {
    if (std::ranges::count(identity->columns, column) == 0) {
      return Unfit(leaf, fmt::format("has a replica identity without key column {}", column),
                   SetFullIdentity(leaf));
    }
  }
  return std::nullopt;
}

// A key that the log leaves out has to be computed from the whole old row.
std::optional<Error> GeneratedKeyProblem(const Relation& leaf, const UniqueIndex& key,
                                         bool keys_collide) {
  for (const std::string& column : key.columns) {
    const Attribute* const attribute = leaf.Find(column);
    if (attribute == nullptr || attribute->generated == '\0') continue;
    const std::string fault =
        fmt::format("has the generated key column {}, which the log leaves out", column);
    if (!attribute->computable || keys_collide) {
      return Unfit(leaf, fault, "give it a key of ordinary columns, or upgrade to PostgreSQL 18");
    }
    if (leaf.identity != 'f') return Unfit(leaf, fault, SetFullIdentity(leaf));
  }
  return std::nullopt;
}

std::optional<Error> FindProblem(const TableDetail& detail, const UniqueIndex* key, int version) {
  for (const RelationPtr& leaf : detail.leaves) {
    if (auto problem = StorageProblem(*leaf)) return problem;
  }
  if (key == nullptr) {
    return Unfit(*detail.root, "has no primary key, nor a unique index on NOT NULL columns",
                 fmt::format("ALTER TABLE {} ADD PRIMARY KEY (...);", detail.root->sql_name));
  }
  for (const RelationPtr& leaf : detail.leaves) {
    if (auto problem = IdentityProblem(*leaf, *key)) return problem;
    if (version >= kPublishesGenerated) continue;
    if (auto problem = GeneratedKeyProblem(*leaf, *key, detail.keys_collide)) return problem;
  }
  return std::nullopt;
}

std::optional<Error> FindMissingOldValues(const TableDetail& detail) {
  std::vector<std::string> cures;
  for (const RelationPtr& leaf : detail.leaves) {
    if (leaf->identity == 'f') continue;
    if (HasVirtualColumn(*leaf)) {
      cures.push_back(
          fmt::format("make the virtual columns of {} stored ones, then", leaf->sql_name));
    }
    cures.push_back(SetFullIdentity(*leaf));
  }
  if (cures.empty()) return std::nullopt;
  return Unfit(*detail.root, "logs only the key of a row's old values", Join(cures, " "));
}

Column DescribeColumn(const Attribute& attribute) {
  Column column{.name = attribute.name,
                .kind = attribute.kind,
                .sql_type = attribute.sql_type,
                .base_type = attribute.definition,
                .default_value = attribute.default_value,
                .computed_default = attribute.computed_default,
                .nullable = attribute.nullable,
                .generated = attribute.generated != '\0'};
  const bool is_citext = attribute.sql_base_type.ends_with(".citext");
  if (is_citext || !attribute.deterministic) {
    column.collation = is_citext ? "citext" : attribute.sql_collation;
    column.detail = Conversion{
        fmt::format("::{} COLLATE {}", attribute.sql_base_type, attribute.sql_collation)};
  }
  return column;
}

ColumnIds ColumnsOf(const TableSchema& table, const UniqueIndex& index) {
  ColumnIds ids;
  for (const std::string& name : index.columns) {
    if (const auto id = table.FindColumn(name)) ids.push_back(*id);
  }
  return ids;
}

TableSchema DescribeTable(const Relations& relations, const RelationPtr& root, int version) {
  TableSchema table;
  for (const Attribute& attribute : root->attributes) {
    table.columns.push_back(DescribeColumn(attribute));
  }
  // No index spans a table and those that inherit from it.
  const bool inherited = root->kind != 'p' && !root->children.empty();
  const UniqueIndex* const key = KeyIndex(*root);
  if (key != nullptr) table.key = ColumnsOf(table, *key);
  for (const UniqueIndex& index : root->indexes) {
    if (&index == key || !index.immediate || inherited) continue;
    table.unique_indexes.push_back(ColumnsOf(table, index));
  }

  TableDetail detail{.root = root,
                     .keys_collide = inherited || (key != nullptr && !key->immediate)};
  std::string signature = detail.keys_collide ? "loose" : "strict";
  for (const uint32_t id : table.key) signature += QuoteName(table.columns[id].name);
  detail.key_signature = signature;
  detail.family = Family(relations, root);
  for (const RelationPtr& member : detail.family) {
    signature += member->signature + '\n';
    if (member->kind == 'p') continue;
    detail.leaves.push_back(member);
    table.estimated_rows += member->estimated_rows;
  }
  table.fingerprint = detail.plain_fingerprint = HashHex(signature);
  table.problem = FindProblem(detail, key, version);
  table.lacks_old_values = FindMissingOldValues(detail);
  table.detail = std::move(detail);
  return table;
}

}  // namespace

Catalog DescribeTables(const Relations& relations, const std::string& default_schema, int version) {
  Catalog catalog;
  for (const auto& [oid, relation] : relations) {
    if (relation->name.starts_with("freshet_")) continue;
    TableSchema& table = catalog.emplace_back(DescribeTable(relations, relation, version));
    const bool bare = relation->schema == default_schema;
    table.name = bare ? relation->name : relation->schema + "." + relation->name;
    table.schema_name = relation->schema;
    table.bare_name = relation->name;
    table.in_default_schema = bare && !relation->is_part;
  }
  std::ranges::sort(catalog, {}, &TableSchema::name);
  return catalog;
}

}  // namespace freshet::postgres
