#pragma once

#include <string>

#include "core/primary.h"
#include "sources/mysql/connection.h"
#include "sources/mysql/position.h"

// Questions about a server and its log, each in the words of MySQL and of MariaDB.
namespace freshet::mysql {

// Differs between a server and its replicas.
std::string ReadServerIdentity(Connection& connection);

bool TakesWrites(Connection& connection);

// Throws kUnavailable if the source has several hosts, and this one has ceased to be their primary.
// A server is demoted without a restart, so this asks it.
void RequirePrimary(const Primary& primary, Connection& connection);

// The file, the offset, binlog_do_db and binlog_ignore_db. Throws kConfig if there is no log.
TextRow ReadLogStatus(Connection& connection);

// The file and the offset, and nothing else of a Place.
Place ReadEndOfLog(Connection& connection);

// MySQL: the transactions that are visible. MariaDB: those that are logged.
GtidSet ReadGtids(Connection& connection);

// MariaDB only: how much of the log is visible.
LogOffset ReadVisibleOffset(Connection& connection);

// The error for a server that writes no binary log.
Error NoLogError();

// For a server whose log is shorter than it was.
[[noreturn]] void ThrowLogReset();

// The halves of ReadEndOfLog() and ReadVisibleOffset(), for a script.
std::string_view LogStatusSql(const Connection& connection);
Place ParseEndOfLog(const TextRow& status);
inline constexpr std::string_view kVisibleEndSql = "SHOW SESSION STATUS LIKE 'binlog_snapshot_%'";
Place ParseVisibleEnd(const std::vector<TextRow>& rows);

}  // namespace freshet::mysql
