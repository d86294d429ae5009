#pragma once

#include <string_view>
#include <vector>

#include "core/endpoint.h"
#include "core/schema.h"
#include "sources/mysql/connection.h"

namespace freshet::mysql {

// See Database::Check().
std::vector<Error> CheckServer(const Endpoint& endpoint, Connection& connection,
                               const TableList& tables);

// Throws kConfig if the server now logs without GTIDs or without column names.
void RequireLogMetadata(Connection& connection);

// What to run so that a dynamic setting has this value, now and after a restart.
std::string SettingCure(Flavor flavor, std::string_view name, std::string_view value);

// What to run so that the connection's account has `privilege`.
std::string Grant(Connection& connection, std::string_view privilege, std::string_view scope);

// What to run so that the connection's account may read the table.
std::string SelectGrant(Connection& connection, const TableName& table);

}  // namespace freshet::mysql
