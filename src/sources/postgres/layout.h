#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/schema.h"
#include "sources/postgres/relation.h"

namespace freshet::postgres {

// A generated column, and the cells of a row that it is computed from.
struct Formula {
  uint32_t cell = 0;
  ColumnIds inputs;
};

// Where the columns of one stored relation go in the rows of a followed table. Such a row has the
// table's columns and then, unseen by others, any further inputs of its generated columns.
struct Layout {
  Layout(const TableSchema& schema, uint32_t index, RelationPtr leaf);

  uint32_t table;  // Index into the TableList.
  RelationPtr relation;
  ColumnIds key;
  bool keys_collide;
  bool has_events;
  size_t leaves;                        // Of the table, this one included.
  std::vector<const Attribute*> cells;  // Null for a column that the relation lacks.
  std::vector<Formula> formulas;
  // For each cell of an enum, where the log starts to be trusted with each label. See LabelSteps.
  std::map<uint32_t, std::map<std::string, Lsn, std::less<>>> labels;
};

// One for each leaf of each table.
std::vector<Layout> MakeLayouts(const TableList& tables);

}  // namespace freshet::postgres
