#include "sources/mysql/server_state.h"

#include <algorithm>

#include "core/text.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {

std::string ReadServerIdentity(Connection& connection) {
  return connection.QueryValue(connection.flavor() == Flavor::kMariadb ? "SELECT @@server_id"
                                                                       : "SELECT @@server_uuid");
}

bool TakesWrites(Connection& connection) {
  const TextRow flags = connection.Query("SELECT @@read_only, @@innodb_read_only").at(0);
  return std::ranges::all_of(flags,
                             [](const std::string& flag) { return flag == "0" || flag == "OFF"; });
}

void RequirePrimary(const Primary& primary, Connection& connection) {
  primary.Require();
  if (primary.one_of_several() && !TakesWrites(connection)) throw primary.Former();
}

std::string_view LogStatusSql(const Connection& connection) {
  const bool renamed = connection.flavor() == Flavor::kMysql && connection.version() >= 80200;
  return renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS";
}

TextRow ReadLogStatus(Connection& connection) {
  std::vector<TextRow> rows = connection.Query(LogStatusSql(connection));
  if (rows.empty()) throw NoLogError();
  return std::move(rows[0]);
}

Place ReadEndOfLog(Connection& connection) { return ParseEndOfLog(ReadLogStatus(connection)); }

Place ParseEndOfLog(const TextRow& status) {
  const std::string& file = status.at(0);
  return {file, LogOffset::Of(file, ParseNumber<uint64_t>(status.at(1)).value_or(0))};
}

GtidSet ReadGtids(Connection& connection) {
  return GtidSet::Parse(connection.QueryValue(connection.flavor() == Flavor::kMariadb
                                                  ? "SELECT @@GLOBAL.gtid_binlog_pos"
                                                  : "SELECT @@GLOBAL.gtid_executed"));
}

LogOffset ReadVisibleOffset(Connection& connection) {
  return ParseVisibleEnd(connection.Query(kVisibleEndSql)).offset;
}

Place ParseVisibleEnd(const std::vector<TextRow>& rows) {
  std::string file;
  uint64_t byte = 0;
  for (const TextRow& row : rows) {
    if (Lower(row.at(0)) == "binlog_snapshot_file") {
      file = row.at(1);
    } else {
      byte = ParseNumber<uint64_t>(row.at(1)).value_or(0);
    }
  }
  if (file.empty()) throw NoLogError();
  return {file, LogOffset::Of(file, byte)};
}

void ThrowLogReset() { ThrowLogLost("the server's binary log has been reset"); }

Error NoLogError() {
  return {ErrorKind::kConfig, "log_bin is OFF: the server writes no binary log",
          "put log_bin=binlog and server_id=1 under [mysqld] in the server's configuration, remove "
          "any skip-log-bin, and restart it"};
}

}  // namespace freshet::mysql
