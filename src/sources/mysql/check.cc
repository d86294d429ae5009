#include "sources/mysql/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "core/text.h"
#include "sources/mysql/log_skimmer.h"
#include "sources/mysql/server_state.h"

namespace freshet::mysql {
namespace {

using Settings = std::map<std::string, std::string>;

Settings ReadSettings(Connection& connection) {
  Settings settings;
  for (const TextRow& row : connection.Query(
           "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', "
           "'binlog_row_metadata', 'gtid_mode', 'log_slave_updates', 'log_replica_updates', "
           "'wsrep_on')")) {
    settings[row.at(0)] = row.at(1);
  }
  return settings;
}

// Whether `attempt` is refused for want of a grant.
bool IsDenied(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    return error.kind() == ErrorKind::kConfig;
  }
  return false;
}

// The mode moves only one step at a time.
std::string GtidModeCure(const std::string& mode) {
  std::string cure = "SET PERSIST enforce_gtid_consistency = ON; ";
  if (mode == "OFF") cure += "SET GLOBAL gtid_mode = OFF_PERMISSIVE; ";
  if (mode != "ON_PERMISSIVE") cure += "SET GLOBAL gtid_mode = ON_PERMISSIVE; ";
  return cure + "SET PERSIST gtid_mode = ON;";
}

void CheckMetadata(Flavor flavor, Settings& settings, std::vector<Error>& problems) {
  if (const std::string& value = settings["binlog_row_metadata"]; value != "FULL") {
    problems.emplace_back(
        ErrorKind::kConfig,
        fmt::format("binlog_row_metadata is {}, so the log does not name its columns", value),
        SettingCure(flavor, "binlog_row_metadata", "FULL"));
  }
  if (const std::string& value = settings["gtid_mode"]; flavor == Flavor::kMysql && value != "ON") {
    problems.emplace_back(
        ErrorKind::kConfig,
        fmt::format("gtid_mode is {}, so the log does not name its transactions", value),
        GtidModeCure(value));
  }
}

class Checker {
 public:
  Checker(const Endpoint& endpoint, Connection& connection)
      : endpoint_(&endpoint),
        connection_(&connection),
        mariadb_(connection.flavor() == Flavor::kMariadb) {}

  std::vector<Error> Run(const TableList& tables) && {
    const uint32_t version = connection_->version();
    if (version < (mariadb_ ? 100500 : 80001)) {
      Report(fmt::format("the server is {} {}.{}", mariadb_ ? "MariaDB" : "MySQL", version / 10000,
                         version / 100 % 100),
             "upgrade to MySQL 8.0 or MariaDB 10.5, or to a later release");
      return std::move(problems_);
    }
    std::set<std::string> databases;
    for (const auto& table : tables) {
      if (!table->detail.has_value()) continue;
      databases.insert(DetailOf(*table).name.database);
      if (!DetailOf(*table).readable) CheckSelect(*table);
    }
    Settings settings = ReadSettings(*connection_);
    CheckSettings(settings);
    if (settings["log_bin"] == "ON") {
      CheckLogAccess(databases);
    } else {
      problems_.push_back(NoLogError());
    }
    return std::move(problems_);
  }

 private:
  void Report(const std::string& cause, std::string cure) {
    problems_.emplace_back(ErrorKind::kConfig, cause, std::move(cure));
  }

  void CheckSelect(const TableSchema& table) {
    const TableName& name = DetailOf(table).name;
    std::vector<std::string> columns;
    columns.reserve(table.columns.size());
    for (const Column& column : table.columns) columns.push_back(QuoteName(column.name));
    const std::string sql =
        fmt::format("SELECT {} FROM {} LIMIT 0", Join(columns, ", "), QuoteName(name));
    if (IsDenied([&] { connection_->Query(sql); })) {
      Report(fmt::format("the account may not read {}", table.name),
             SelectGrant(*connection_, name));
    }
  }

  void CheckSettings(Settings& settings) {
    // A later MySQL may drop the setting, and log rows only.
    if (const std::string& format = settings["binlog_format"]; !format.empty() && format != "ROW") {
      Report(fmt::format("binlog_format is {}, so the log holds statements and not rows", format),
             SettingCure(connection_->flavor(), "binlog_format", "ROW") +
                 " -- connections that are open keep the old value");
    }
    CheckMetadata(connection_->flavor(), settings, problems_);
    const std::string name =
        settings.contains("log_replica_updates") ? "log_replica_updates" : "log_slave_updates";
    if (settings[name] != "ON" && (settings["wsrep_on"] == "ON" || IsReplica())) {
      Report(fmt::format("this server is a replica and {} is OFF, so its log lacks the changes "
                         "that it receives",
                         name),
             fmt::format("put {}=ON under [mysqld] in the server's configuration and restart it, "
                         "or read from the primary",
                         name));
    }
  }

  bool IsReplica() {
    const char* sql = connection_->version() >= 80022 ? "SHOW REPLICA STATUS" : "SHOW SLAVE STATUS";
    if (mariadb_) sql = "SHOW ALL SLAVES STATUS";
    bool configured = false;
    if (!IsDenied([&] { configured = !connection_->Query(sql).empty(); })) return configured;
    // MariaDB keeps that from the least account, but tells anyone whether a replica is running.
    // One that is stopped for now is most likely read-only.
    const auto rows = connection_->Query("SHOW GLOBAL STATUS LIKE 'Slaves_running'");
    return (!rows.empty() && rows[0].at(1) != "0") || !TakesWrites(*connection_);
  }

  void CheckLogAccess(const std::set<std::string>& databases) {
    // Without the end of the log any name will do, because the grant is checked first.
    Place end{.file = "none.0", .offset = {.byte = 4}};
    if (IsDenied([&] { end = ReadEndOfLog(*connection_); })) {
      Report("the account may not ask where the binary log ends",
             Grant(*connection_, "REPLICATION CLIENT", "*.*"));
    } else {
      CheckFilters(databases);
    }
    if (IsDenied([&] { LogSkimmer(*endpoint_, *connection_, end).place(); })) {
      Report("the account may not read the binary log",
             Grant(*connection_, "REPLICATION SLAVE", "*.*"));
    }
  }

  void CheckFilters(const std::set<std::string>& databases) {
    const TextRow status = ReadLogStatus(*connection_);
    const std::vector<std::string_view> only = Split(status.at(2), ',');
    const std::vector<std::string_view> ignored = Split(status.at(3), ',');
    for (const std::string& database : databases) {
      const std::string cause = fmt::format("leaves database {} out of the binary log", database);
      if (!only.empty() && std::ranges::count(only, database) == 0) {
        Report("binlog_do_db " + cause,
               fmt::format("add binlog_do_db={} under [mysqld] in the server's configuration, and "
                           "restart it",
                           database));
      } else if (only.empty() && std::ranges::count(ignored, database) > 0) {
        Report("binlog_ignore_db " + cause,
               fmt::format("remove binlog_ignore_db={} from the server's configuration, and "
                           "restart it",
                           database));
      }
    }
  }

  const Endpoint* endpoint_;
  Connection* connection_;
  bool mariadb_;
  std::vector<Error> problems_;
};

}  // namespace

std::vector<Error> CheckServer(const Endpoint& endpoint, Connection& connection,
                               const TableList& tables) {
  return Checker(endpoint, connection).Run(tables);
}

void RequireLogMetadata(Connection& connection) {
  Settings settings = ReadSettings(connection);
  std::vector<Error> problems;
  CheckMetadata(connection.flavor(), settings, problems);
  if (!problems.empty()) throw Error(problems.front());
}

std::string SettingCure(Flavor flavor, std::string_view name, std::string_view value) {
  if (flavor == Flavor::kMysql) return fmt::format("SET PERSIST {} = '{}';", name, value);
  return fmt::format("SET GLOBAL {0} = '{1}'; -- and put {0}={1} under [mysqld] to keep it", name,
                     value);
}

std::string Grant(Connection& connection, std::string_view privilege, std::string_view scope) {
  const std::string account = connection.QueryValue("SELECT CURRENT_USER()");
  const size_t at = account.rfind('@');
  return fmt::format("GRANT {} ON {} TO {}@{};", privilege, scope, QuoteName(account.substr(0, at)),
                     QuoteName(account.substr(at + 1)));
}

std::string SelectGrant(Connection& connection, const TableName& table) {
  return Grant(connection, "SELECT", QuoteName(table));
}

}  // namespace freshet::mysql
