#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/row.h"

namespace freshet {

// How a column's canonical text is to be read.
enum class ValueKind : uint8_t {
  kText,     // UTF-8. Also dates, times, arrays and whatever has no kind of its own.
  kInteger,  // -?[0-9]+ without leading zeros.
  kNumber,   // A JSON number, or else a word such as NaN.
  kBool,     // t or f.
  kJson,     // A JSON document.
  kBinary,   // Raw bytes.
};

struct Column {
  std::string name;
  ValueKind kind = ValueKind::kText;
  std::string sql_type;   // As the database prints it.
  std::string collation;  // Set only where values with different bytes can be equal.
  // Set where `sql_type` only names a type: what a domain stands for, or enum('a','b').
  std::string base_type;
  std::optional<std::string> default_value;  // Canonical text, if the default is a constant.
  bool computed_default = false;  // It has one that is not, such as now() or a sequence's.
  bool nullable = true;
  bool generated = false;
  bool hidden = false;  // Not among the columns of SELECT *.
  std::any detail;      // Private to the source that made the column.
};

// A foreign key whose actions change this table's rows without the log showing it.
struct Cascade {
  enum class Action : uint8_t { kNone, kCascade, kSetNull };

  std::vector<std::string> columns;
  std::string parent;  // A TableSchema::name.
  std::vector<std::string> parent_columns;
  Action on_delete = Action::kNone;
  Action on_update = Action::kNone;
};

// A table as the catalog shows it now, or a copy narrowed to some of its columns. A source reads
// and decodes only the columns of the schema that it is handed, and finds them by name.
struct TableSchema {
  // As a config names it: bare in the source's own database or schema, else `schema.table`.
  std::string name;
  bool in_default_schema = true;  // Whether `table: "*"` takes it.
  std::string schema_name;        // MySQL's database, or PostgreSQL's schema.
  std::string bare_name;
  // Set by a plan that passes on the table's changes one by one. A reader then gives each its
  // Origin, keeps them in the order of the log, and decodes what it can of rows that were logged in
  // another shape, with holes for the rest, in addition to the kReset.
  bool has_events = false;
  std::vector<Column> columns;
  // What identifies a row in the log and orders a scan: the primary key, or a unique index on
  // NOT NULL columns.
  ColumnIds key;
  // Other sets of whole columns that no two rows share at any time, NULLs apart.
  std::vector<ColumnIds> unique_indexes;
  std::vector<Cascade> cascades;
  // Changes when rows, as SELECT shows them, may have changed in a way that the log does not show.
  // It is stored, so it must not change with a restart, a new index, a vacuum or a failover.
  std::string fingerprint;
  uint64_t estimated_rows = 0;
  // Why the table cannot be mirrored, if it cannot.
  std::optional<Error> problem;
  // Set if the log lacks the old values of columns outside `key`: what would turn them on.
  std::optional<Error> lacks_old_values;
  std::any detail;  // Private to the source that made the schema.

  std::optional<uint32_t> FindColumn(std::string_view column) const;

  // A copy with only the columns for which `keep` is true, which must include the key's.
  TableSchema Narrow(const std::vector<bool>& keep) const;
};

using Catalog = std::vector<TableSchema>;

// The tables that a pipeline follows. A Change names its table by index in this list.
using TableList = std::vector<std::shared_ptr<const TableSchema>>;

}  // namespace freshet
