#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/row.h"
#include "core/schema.h"
#include "sources/postgres/connection.h"

namespace freshet::postgres {

// See Database::Query().
std::vector<Column> RunQuery(Connection& connection, const std::string& sql, size_t max_bytes,
                             RowSet& out);

}  // namespace freshet::postgres
