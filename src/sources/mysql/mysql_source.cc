#include "sources/mysql/mysql_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "sources/mysql/catalog.h"
#include "sources/mysql/check.h"
#include "sources/mysql/gate.h"
#include "sources/mysql/lease.h"
#include "sources/mysql/log_reader.h"
#include "sources/mysql/log_skimmer.h"
#include "sources/mysql/query.h"
#include "sources/mysql/server_state.h"
#include "sources/mysql/start_at.h"
#include "sources/mysql/table_reader.h"
#include "sources/mysql/writer.h"

namespace freshet::mysql {
namespace {

class MysqlDatabase final : public Database {
 public:
  MysqlDatabase(Primary primary, std::shared_ptr<Commits> own)
      : primary_(std::move(primary)),
        own_(std::move(own)),
        connection_(primary_.endpoint()),
        server_(ReadServerIdentity(connection_)),
        reader_(connection_) {}

  std::vector<Error> Check(const TableList& tables) override {
    return CheckServer(primary_.endpoint(), connection_, tables);
  }

  Catalog ReadCatalog() override { return ReadServerCatalog(connection_); }

  // The log announces DDL and carries every table, and is kept for nobody's sake.
  bool CatalogChanged() override { return false; }
  void Publish(const TableList& /*tables*/) override {}
  std::optional<uint64_t> RetainedLogBytes() override { return std::nullopt; }
  std::vector<std::string> Installed(bool /*remove*/) override { return {}; }

  std::string StartLog() override {
    Cursor cursor = AwaitVisibleEnd(connection_);
    cursor.place.file_created =
        LogSkimmer(primary_.endpoint(), connection_, cursor.place).place().file_created;
    return BinlogPosition(std::move(cursor)).Serialize();
  }

  std::string StartLogAt(const std::string& place) override {
    return BinlogPosition(FindNamedPlace(primary_.endpoint(), connection_, place)).Serialize();
  }

  PositionPtr EndOfLog() override {
    return std::make_shared<BinlogPosition>(Cursor{server_, AskEnd()});
  }

  PositionPtr EndOfOwnWrites() override {
    primary_.Require();
    Place end = own_->EndOfAll(server_, connected_, [this] { return AskEnd(); });
    last_end_ = std::max(last_end_, end.offset);
    return std::make_shared<BinlogPosition>(Cursor{server_, std::move(end)});
  }

  bool Scan(const TableSchema& table, const Key& after, size_t max_rows, size_t max_bytes,
            RowSet& out) override {
    return ScanWhere(table, {}, after, max_rows, max_bytes, out);
  }

  bool ScanWhere(const TableSchema& table, const RowFilter& filter, const Key& after,
                 size_t max_rows, size_t max_bytes, RowSet& out) override {
    RequirePrimary(primary_, connection_);
    return reader_.Scan(table, filter, after, max_rows, max_bytes, out);
  }

  void Lookup(const TableSchema& table, const ColumnIds& columns, std::span<const Key> keys,
              RowSet& out) override {
    RequirePrimary(primary_, connection_);
    reader_.Lookup(table, columns, keys, out);
  }

  std::vector<Column> Query(const std::string& sql, size_t max_bytes, RowSet& out) override {
    RequirePrimary(primary_, connection_);
    return RunQuery(connection_, sql, max_bytes, out);
  }

  std::vector<std::string> CollationKeys(const Column& column,
                                         std::span<const std::string_view> values) override {
    return reader_.CollationKeys(column, values);
  }

 private:
  Place AskEnd() {
    RequirePrimary(primary_, connection_);
    Place end = ReadEndOfLog(connection_);
    // A reader that has not noticed yet would seem to be past this barrier.
    if (end.offset < std::exchange(last_end_, end.offset)) ThrowLogReset();
    return end;
  }

  Primary primary_;
  std::shared_ptr<Commits> own_;
  Connection connection_;
  const Commits::Time connected_ = std::chrono::steady_clock::now();
  std::string server_;
  LogOffset last_end_;
  TableReader reader_;
};

class MysqlSource final : public Source {
 public:
  explicit MysqlSource(const SourceOptions& options)
      : hosts_(options.endpoint,
               [](const Endpoint& host) {
                 Connection connection(host, HostList::kProbeTimeout);
                 return TakesWrites(connection);
               }),
        pipeline_(options.pipeline) {}

  std::unique_ptr<Database> Connect() override {
    return std::make_unique<MysqlDatabase>(hosts_.FindPrimary(), own_);
  }

  std::unique_ptr<Writer> OpenWriter() override {
    return OpenMysqlWriter(hosts_.FindPrimary(), own_);
  }
  std::unique_ptr<Lease> OpenLease() override {
    return OpenMysqlLease(hosts_.FindPrimary(), pipeline_);
  }

  std::unique_ptr<LogReader> OpenLog(const TableList& tables,
                                     const std::string& position) override {
    return OpenBinlog(hosts_.FindPrimary().endpoint(), tables, BinlogPosition::Parse(position),
                      own_);
  }

 private:
  HostList hosts_;
  std::string pipeline_;
  std::shared_ptr<Commits> own_ = std::make_shared<Commits>();
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceOptions& options) {
  const Endpoint& endpoint = options.endpoint;
  for (const auto& [name, value] : endpoint.options) {
    if (name == "sslmode") continue;  // It is left in only to say that TLS is off.
    throw Error(ErrorKind::kConfig,
                fmt::format("the source URL has the unknown option {}", Printable(name)),
                "remove it: a mysql:// URL takes only ssl-mode, ssl-ca, ssl-cert and ssl-key");
  }
  if (endpoint.database.empty()) {
    throw Error(ErrorKind::kConfig, "the source URL names no database",
                "end it with the database's name, as in mysql://user:password@host:3306/shop");
  }
  return std::make_unique<MysqlSource>(options);
}

}  // namespace freshet::mysql
