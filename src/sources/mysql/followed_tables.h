#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/schema.h"
#include "sources/mysql/server_facts.h"
#include "sources/mysql/table_map.h"

namespace freshet::mysql {

// Indexes into a reader's TableList.
using TableSet = std::set<uint32_t>;

// Finds a reader's tables by the names that the log uses, and keeps the layouts it has shown.
class FollowedTables {
 public:
  // `fold_case` is the server's lower_case_table_names. `facts` must outlive this object.
  FollowedTables(TableList tables, Flavor flavor, bool fold_case, ServerFacts& facts);

  // Whether any of the tables has.
  bool has_events() const { return has_events_; }

  // The index of the table that is certain to have this name.
  std::optional<uint32_t> Find(const TableName& name) const;

  // The layout in a table map event, from the database's name on; null if the table is not
  // followed. It lives as long as this object.
  const Layout* LayoutOf(std::string_view table_map);

  // Whether the log has shown a shape that the catalog did not, since this was last asked.
  bool TakeShapeChange() { return std::exchange(shape_changed_, false); }

  // With `cascading`, these also add the tables that changes to those named can cascade into.
  void AddAll(TableSet& out) const;
  void AddTable(const TableName& name, bool cascading, TableSet& out) const;
  void AddDatabase(std::string_view database, bool cascading, TableSet& out) const;

 private:
  struct Shapes {
    uint32_t table = 0;
    std::map<std::string, Layout, std::less<>> layouts;  // By the bytes that describe each.
  };

  bool SameName(std::string_view a, std::string_view b) const;
  void AddIf(const std::function<bool(const TableName&)>& test, bool cascading,
             TableSet& out) const;
  const std::string& KeyOf(std::string_view database, std::string_view table) const;

  TableList tables_;
  Flavor flavor_;
  bool fold_case_;
  ServerFacts* facts_;
  std::unordered_map<std::string, Shapes> by_name_;
  mutable std::string key_;
  bool shape_changed_ = false;
  bool has_events_ = false;
};

}  // namespace freshet::mysql
