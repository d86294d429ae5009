#pragma once

#include <vector>

#include "core/error.h"
#include "core/schema.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/slot.h"

namespace freshet::postgres {

// The server's settings and the role's attributes that stand in the way of reading from `slot`.
std::vector<Error> CheckServer(Connection& connection, const Slot& slot);

// The grants and row-level policies that keep the role from reading all of `tables`.
std::vector<Error> CheckReadable(Connection& connection, const TableList& tables);

}  // namespace freshet::postgres
