#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "core/schema.h"
#include "views/view.h"

namespace freshet {

// The column that `name` names, or a kConfig error with its line and the nearest valid name.
uint32_t ResolveColumn(const Config& config, const TableSchema& table, const Name& name);

// The entry's template, or the default one for `table`.
std::string KeyTemplateOf(const KeyEntry& entry, const TableSchema& table);

// Binds `entry` to `table`, leaving out the `excluded` columns. Sets all of the view but `id`,
// `table` and `schema`. Throws kConfig.
View BindEntry(const Config& config, const KeyEntry& entry, const TableSchema& table,
               const std::vector<std::string>& excluded);

}  // namespace freshet
