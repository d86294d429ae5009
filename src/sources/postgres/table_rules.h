#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/schema.h"
#include "sources/postgres/relation.h"

namespace freshet::postgres {

using Relations = std::map<uint32_t, RelationPtr>;

// Decides each table's key and fingerprint, and whether it can be published without harm to the
// application on a server of major version `version`. Sorted by name.
Catalog DescribeTables(const Relations& relations, const std::string& default_schema, int version);

}  // namespace freshet::postgres
