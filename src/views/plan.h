#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "core/schema.h"
#include "views/key_pattern.h"
#include "views/view.h"

namespace freshet {

// A Cascade between two followed tables, bound to their columns.
struct Link {
  uint32_t child = 0;  // Indexes into Plan::tables.
  uint32_t parent = 0;
  uint32_t number = 0;  // Among the child's links.
  ColumnIds child_columns;
  ColumnIds parent_columns;
  Cascade::Action on_delete = Cascade::Action::kNone;
  Cascade::Action on_update = Cascade::Action::kNone;
};

// What depends on one followed table.
struct TableUse {
  std::vector<uint32_t> views;  // Empty for a table that is followed only for its cascades.
  std::vector<uint32_t> rules;
  std::vector<Link> parents;
  std::vector<Link> children;
  // With `parents`: the key and each column that a link or a rule uses, and a hash of them.
  ColumnIds link_columns;
  std::string link_definition;
};

// A config bound to a catalog. Immutable, and shared between threads.
struct Plan {
  TableList tables;            // Narrowed to the columns in use; parents before their children.
  std::vector<TableUse> uses;  // For each of `tables`.
  std::vector<View> views;
  PatternIndex index;       // Numbered as `views`.
  std::vector<View> rules;  // Their ids go on from the last of `views`.
  PatternIndex rule_index;  // Numbered as `rules`.
  // Equal for plans that follow the same tables in the same shapes into the same keys.
  std::string signature;

  // Mistakes in the config, and tables that cannot be mirrored. Their entries have no view.
  std::vector<Error> problems;
  bool has_unfit_table = false;  // One of `problems` is a table's, not the config's.
  // Tables that entries name and the database lacks, each with its error. That is a mistake at
  // start-up, but a table may also be dropped, and come back, under a running pipeline.
  std::vector<std::pair<std::string, Error>> missing;
  std::vector<std::string> notices;
  // Roughly the keys of entries that have no view. Writes to them must not reach Redis.
  PatternIndex dormant;
  PatternIndex dormant_rules;  // The same for rules: nothing keeps these keys true.

  size_t size() const { return views.size() + rules.size(); }
  const View& view(size_t id) const {
    return id < views.size() ? views[id] : rules[id - views.size()];
  }

  // The view that `key` belongs to, or null. `values` receives the view's key_columns.
  const View* Find(std::string_view key, Key* values = nullptr) const {
    const size_t id = index.Find(key, values);
    return id == PatternIndex::kNone ? nullptr : &views[id];
  }

  // One of the rules that `key` belongs to, or null. Rules on several tables may share keys.
  const View* FindRule(std::string_view key) const {
    const size_t number = rule_index.Find(key);
    return number == PatternIndex::kNone ? nullptr : &rules[number];
  }
};

Plan MakePlan(const Config& config, const Catalog& catalog);

// The plan before any catalog has been read: every entry is dormant.
Plan MakeDormantPlan(const Config& config);

}  // namespace freshet
