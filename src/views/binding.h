#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/schema.h"
#include "views/view.h"

namespace freshet {

// The column that `name` names, or a kConfig error with its line and the nearest valid name.
uint32_t ResolveColumn(const Config& config, const TableSchema& table, const Name& name);

// The entry's template, or the default one for `table`.
std::string KeyTemplateOf(const Config& config, const KeyEntry& entry, const TableSchema& table);

// What entries are bound in.
struct Scope {
  const Config& config;
  const std::map<std::string, std::vector<std::string>>& excluded;  // Columns, by table.
  std::function<const TableSchema&(const std::string&)> table;      // One that an embed names.
};

// Sets all of the view, and of its embeds, but `id`, `table` and `schema`. Throws kConfig.
View BindEntry(const Scope& scope, const KeyEntry& entry, const TableSchema& table);

}  // namespace freshet
