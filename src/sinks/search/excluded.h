#pragma once

#include <string_view>

#include "config/config.h"

namespace freshet::search {

// An index that was built before a column was excluded answers searches until its rebuild ends.
// Throws kConfig if `index` is such a one, and as Search() does if the server does not say. Asks
// nothing unless one of its tables has `exclude`. `config` is the search pipeline's. Thread-safe.
void RequireNoExcludedColumn(const Config& config, std::string_view index);

}  // namespace freshet::search
