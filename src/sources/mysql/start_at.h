#pragma once

#include <string>

#include "sources/mysql/connection.h"
#include "sources/mysql/position.h"

namespace freshet::mysql {

// The cursor for a GTID set, or for file:offset. An offset inside a transaction, which is what
// Debezium stores, stands for the start of that transaction. Throws kConfig if the log has no such
// place.
Cursor FindNamedPlace(const Endpoint& endpoint, Connection& connection, const std::string& text);

}  // namespace freshet::mysql
