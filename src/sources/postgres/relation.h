#pragma once

#include <algorithm>
#include <any>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/schema.h"
#include "sources/postgres/position.h"

// What the catalog says of a table, beyond what TableSchema holds. Names called sql_* are quoted.
namespace freshet::postgres {

// Of an enum.
struct Label {
  uint32_t oid = 0;
  uint32_t version = 0;  // Changes when it is renamed.
  std::string name;
};

// When labels were added to a table's enums without a rebuild: the highest OID of each step, and
// where the log ended when it was noted. Until then a label may have had another name, so an
// earlier row that holds it cannot be trusted. The first step is at 0.
using LabelSteps = std::map<uint32_t, Lsn>;

struct Attribute {
  int number = 0;
  std::string name;
  uint32_t type = 0;
  ValueKind kind = ValueKind::kText;
  std::string sql_type;
  std::string sql_base_type;        // Without domains and length, so a cast to it alters nothing.
  std::string sql_operator_schema;  // Where that type's comparisons are.
  std::string sql_collation;
  bool is_domain = false;
  bool deterministic = true;  // Whether the collation tells all different strings apart.
  bool nullable = true;
  bool leads_index = false;
  std::string definition;  // As Column::base_type.
  std::optional<std::string> default_value;
  bool computed_default = false;
  bool is_enum = false;  // Or a domain over one.
  std::vector<Label> labels;

  char generated = '\0';    // s for stored, v for virtual.
  std::string expression;   // As the catalog stores it.
  std::vector<int> inputs;  // The attributes that a generated column's expression reads.
  // Whether evaluating that expression runs only PostgreSQL's own code.
  bool computable = false;
};

// Column::detail, where the column has a collation: what follows a text to make it such a value.
struct Conversion {
  std::string sql;
};

// A valid unique index on whole columns and all rows.
struct UniqueIndex {
  std::vector<std::string> columns;
  bool primary = false;
  bool identity = false;   // Chosen by REPLICA IDENTITY USING INDEX.
  bool immediate = false;  // Not deferrable.
};

struct Relation {
  uint32_t oid = 0;
  std::string schema;
  std::string name;
  std::string sql_name;
  char kind = 'r';      // r for a table, p if it is partitioned, f if it is foreign.
  char identity = 'd';  // d for default, i for an index, f for full, n for nothing.
  bool logged = true;
  bool is_part = false;  // Of a partitioned table or of an extension.
  uint64_t estimated_rows = 0;
  std::vector<Attribute> attributes;
  std::vector<UniqueIndex> indexes;  // The primary key first, then the oldest.
  std::vector<uint32_t> children;    // Partitions, or tables that inherit from this one.
  std::string signature;             // This relation's share of a fingerprint.
  // For Lineage: the signature without storage, children and `labels`; what a rewrite replaces; and
  // what any change to a column does.
  std::string shape;
  std::string storage;
  std::string column_versions;

  const Attribute* Find(std::string_view column) const {
    const auto found = std::ranges::find(attributes, column, &Attribute::name);
    return found == attributes.end() ? nullptr : &*found;
  }

  const Attribute* Find(int number) const {
    const auto found = std::ranges::find(attributes, number, &Attribute::number);
    return found == attributes.end() ? nullptr : &*found;
  }
};

using RelationPtr = std::shared_ptr<const Relation>;

// TableSchema::detail.
struct TableDetail {
  RelationPtr root;
  // The relations that store the rows of SELECT * FROM root. The log names these.
  std::vector<RelationPtr> leaves;
  // Whether two rows can have one key, if only inside a transaction.
  bool keys_collide = false;

  std::vector<RelationPtr> family;  // The root and all below it.
  std::string key_signature;
  std::string plain_fingerprint;  // By the catalog alone.
  LabelSteps label_steps;         // Empty unless Lineage has a note of the table.
};

inline const TableDetail& DetailOf(const TableSchema& table) {
  return std::any_cast<const TableDetail&>(table.detail);
}

}  // namespace freshet::postgres
