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
  // Ids. All are empty for a table that is followed only for its cascades.
  std::vector<uint32_t> views;      // Those that a row of the table is enough for.
  std::vector<uint32_t> documents;  // The views with embeds.
  std::vector<uint32_t> feeds;
  std::vector<uint32_t> embedded_in;  // The documents that embed the table, at any depth.
  std::vector<uint32_t> rules;
  std::vector<Link> parents;
  std::vector<Link> children;
  // With `parents`, if links are kept: the key and each column that a link, a rule or a match uses,
  // and a hash of them.
  ColumnIds link_columns;
  std::string link_definition;

  bool has_links() const { return !link_columns.empty(); }
  // Every view, rule and feed that is made of the table's rows.
  std::vector<uint32_t> Entries() const;
};

// A config bound to a catalog. Immutable, and shared between threads.
struct Plan {
  TableList tables;            // Narrowed to the columns in use; parents before their children.
  std::vector<TableUse> uses;  // For each of `tables`.
  std::vector<View> views;
  PatternIndex index;       // Numbered as `views`.
  std::vector<View> rules;  // Their ids go on from the last of `views`.
  PatternIndex rule_index;  // Numbered as `rules`.
  std::vector<View> feeds;  // And theirs from the last of `rules`.
  // Whether the sink stores links, so that cascades can be played out. If not, each is a gap.
  bool keeps_links = true;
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

  size_t size() const { return views.size() + rules.size() + feeds.size(); }
  const View& view(size_t id) const {
    if (id < views.size()) return views[id];
    id -= views.size();
    return id < rules.size() ? rules[id] : feeds[id - rules.size()];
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
