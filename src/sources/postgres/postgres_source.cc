#include "sources/postgres/postgres_source.h"

#include <algorithm>
#include <map>
#include <utility>

#include "sources/postgres/catalog.h"
#include "sources/postgres/check.h"
#include "sources/postgres/gate.h"
#include "sources/postgres/lease.h"
#include "sources/postgres/log_reader.h"
#include "sources/postgres/query.h"
#include "sources/postgres/rows.h"
#include "sources/postgres/shared_state.h"
#include "sources/postgres/slot.h"
#include "sources/postgres/writer.h"

namespace freshet::postgres {
namespace {

constexpr std::chrono::seconds kSlotWait{1};
// With more than this to read before the present, a new slot is the quicker start.
constexpr Lsn kReusableBacklogBytes = Lsn{64} << 20U;

class PostgresDatabase final : public Database {
 public:
  explicit PostgresDatabase(std::shared_ptr<SharedState> shared)
      : shared_(std::move(shared)),
        primary_(shared_->hosts.FindPrimary()),
        connection_(primary_.endpoint()) {}

  std::vector<Error> Check(const TableList& tables) override {
    std::vector<Error> errors = CheckServer(connection_, slot_);
    const auto add = [&](const std::vector<Error>& more) {
      errors.insert(errors.end(), more.begin(), more.end());
    };
    add(CheckReadable(connection_, tables));
    add(shared_->owns_publication() ? publication_.CheckOwn(tables)
                                    : publication_.CheckGiven(tables));
    return errors;
  }

  Catalog ReadCatalog() override { return catalog_.Read(); }
  bool CatalogChanged() override { return catalog_.Changed(barrier_.snapshot()); }

  void Publish(const TableList& tables) override {
    const std::scoped_lock lock(shared_->mutex);
    EarlyWriters& writers = shared_->early_writers;
    std::vector<uint32_t> added;
    if (shared_->owns_publication()) added = publication_.Match(tables);
    writers.NoteAll(connection_, added);
    writers.NoteOlder(connection_, publication_.name());
    writers.Await(connection_);
    if (shared_->owns_publication() && (!added.empty() || !catalog_.lineage().Describes(tables))) {
      NoteLineage(tables);
    }
  }

  std::string StartLog() override {
    const std::scoped_lock lock(shared_->mutex);
    if (!shared_->slot_maker && !CanReuseSlot()) BeginSlot();
    if (shared_->slot_maker) FinishSlot();
    shared_->early_writers.Await(connection_);
    return PlaceOfSlot();
  }

  std::string StartLogAt(const std::string& place) override {
    // The log is decoded by the catalog as it was, in which a new publication does not exist.
    if (shared_->owns_publication()) {
      throw Error(
          ErrorKind::kConfig, "`start_at` needs the publication that the slot was read through",
          "name it in the source's `publication`; Debezium's is dbz_publication by default");
    }
    const std::scoped_lock lock(shared_->mutex);
    slot_.CopyFrom(place);
    shared_->slot_failed = false;
    return PlaceOfSlot();
  }

  PositionPtr EndOfLog() override {
    primary_.Require();
    return std::make_shared<LogPosition>(LogPlace{.lsn = barrier_.Take()});
  }

  PositionPtr EndOfOwnWrites() override {
    primary_.Require();
    if (server_.empty()) server_ = ReadServerIdentity(connection_);
    const Lsn end =
        shared_->own_commits.EndOfAll(server_, connected_, [this] { return barrier_.Take(); });
    return std::make_shared<LogPosition>(LogPlace{.lsn = end});
  }

  bool Scan(const TableSchema& table, const Key& after, size_t max_rows, size_t max_bytes,
            RowSet& out) override {
    return ScanWhere(table, {}, after, max_rows, max_bytes, out);
  }

  bool ScanWhere(const TableSchema& table, const RowFilter& filter, const Key& after,
                 size_t max_rows, size_t max_bytes, RowSet& out) override {
    primary_.Require();
    return rows_.Scan(table, filter, after, max_rows, max_bytes, out);
  }

  void Lookup(const TableSchema& table, const ColumnIds& columns, std::span<const Key> keys,
              RowSet& out) override {
    primary_.Require();
    rows_.Lookup(table, columns, keys, out);
  }

  std::vector<Column> Query(const std::string& sql, size_t max_bytes, RowSet& out) override {
    primary_.Require();
    return RunQuery(connection_, sql, max_bytes, out);
  }

  std::vector<std::string> CollationKeys(const Column& column,
                                         std::span<const std::string_view> values) override {
    return rows_.CollationKeys(column, values);
  }

  std::optional<uint64_t> RetainedLogBytes() override {
    const Slot::State state = slot_.Read();
    return state.exists ? std::optional(state.retained_bytes) : std::nullopt;
  }

  std::vector<std::string> Installed(bool remove) override {
    std::vector<std::string> things;
    if (slot_.Read().exists) {
      things.push_back("replication slot " + slot_.name());
      if (remove) slot_.Drop();
    }
    // Also one that was made before the config named another.
    Publication own(connection_, ObjectName(shared_->options.pipeline));
    if (own.name() != shared_->options.publication && own.Oid() != 0) {
      things.push_back("publication " + own.name());
      if (remove) own.Drop();
    }
    return things;
  }

 private:
  void NoteLineage(const TableList& published) {
    // Publishing has changed them. One that has gained a relation since is not wholly in the log.
    std::map<uint32_t, const TableDetail*> wanted;
    for (const auto& table : published) wanted[DetailOf(*table).root->oid] = &DetailOf(*table);
    TableList tables;
    for (TableSchema& table : catalog_.Read()) {
      const TableDetail& detail = DetailOf(table);
      const auto found = wanted.find(detail.root->oid);
      if (found == wanted.end()) continue;
      if (!std::ranges::equal(detail.leaves, found->second->leaves, {}, &Relation::oid,
                              &Relation::oid)) {
        throw Error(ErrorKind::kSchemaChanged, "a table changed while it was being published",
                    "none is needed");
      }
      tables.push_back(std::make_shared<const TableSchema>(std::move(table)));
    }
    publication_.Comment(catalog_.lineage().Next(connection_, tables).Serialize());
  }

  std::string PlaceOfSlot() {
    Connection replication(primary_.endpoint(), Connection::Mode::kReplication);
    const Lsn start = slot_.Read().confirmed;
    // A landmark that no transaction matches: a slot found before `start` is from another history.
    const LogPlace place{ReadSystemId(replication), publication_.Oid(), start, {start - 1, 0}};
    return LogPosition(place).Serialize();
  }

  // Only what has passed the gate is ever confirmed, so an old slot is a valid start, and unlike a
  // new one it need not wait for every open transaction on the server.
  bool CanReuseSlot() {
    if (shared_->slot_failed) return false;
    slot_.Release();
    const Slot::State state = slot_.Read();
    return state.usable && state.end_of_log <= state.confirmed + kReusableBacklogBytes &&
           slot_.IsYoungerThan(publication_.name());
  }

  void BeginSlot() {
    slot_.Drop();
    auto maker = std::make_unique<Connection>(primary_.endpoint());
    maker->Script("SET lock_timeout = 0");
    maker->Send("SELECT pg_create_logical_replication_slot('" + slot_.name() + "', 'pgoutput')");
    shared_->slot_maker = std::move(maker);
    shared_->slot_failed = false;
  }

  void FinishSlot() {
    std::unique_ptr<Connection> maker = std::move(shared_->slot_maker);
    if (!maker->Await(kSlotWait)) {
      shared_->slot_maker = std::move(maker);
      throw Error(ErrorKind::kBusy,
                  "a new replication slot is waiting for the server's open transactions",
                  "let them end; see backend_xid in pg_stat_activity, and pg_prepared_xacts");
    }
    maker->Finish();
    // Some of these may have committed before the slot's start without being visible yet.
    shared_->early_writers.NoteAll(connection_, publication_.name());
  }

  std::shared_ptr<SharedState> shared_;
  Primary primary_;
  Connection connection_;
  const Clock::time_point connected_ = Clock::now();
  std::string server_;  // Read when first needed.
  Slot slot_{connection_, shared_->options.pipeline};
  Publication publication_{connection_, shared_->publication()};
  CatalogReader catalog_{connection_, shared_->publication(), shared_->owns_publication()};
  RowReader rows_{connection_};
  Barrier barrier_{connection_};
};

class PostgresSource final : public Source {
 public:
  explicit PostgresSource(const SourceOptions& options)
      : shared_(std::make_shared<SharedState>(options)) {}

  std::unique_ptr<Database> Connect() override {
    return std::make_unique<PostgresDatabase>(shared_);
  }

  std::unique_ptr<Writer> OpenWriter() override { return OpenPostgresWriter(shared_); }

  std::unique_ptr<Lease> OpenLease() override {
    return OpenPostgresLease(shared_->hosts.FindPrimary(), shared_->options.pipeline);
  }

  std::unique_ptr<LogReader> OpenLog(const TableList& tables,
                                     const std::string& position) override {
    return OpenLogReader(shared_, tables, LogPlace::Parse(position));
  }

 private:
  std::shared_ptr<SharedState> shared_;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceOptions& options) {
  return std::make_unique<PostgresSource>(options);
}

}  // namespace freshet::postgres
