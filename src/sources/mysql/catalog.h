#pragma once

#include "core/schema.h"
#include "sources/mysql/connection.h"

namespace freshet::mysql {

// See Database::ReadCatalog(): the tables of the connection's database, and those in other
// databases whose changes can cascade into them.
Catalog ReadServerCatalog(Connection& connection);

}  // namespace freshet::mysql
