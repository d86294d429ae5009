#include "sources/postgres/slot.h"

#include <thread>

#include "sources/postgres/publication.h"

namespace freshet::postgres {
namespace {

constexpr std::chrono::seconds kReleaseWait{2};
constexpr std::chrono::milliseconds kReleasePoll{5};

constexpr std::string_view kSoundSlot =
    "wal_status <> 'lost' AND confirmed_flush_lsn IS NOT NULL "
    "AND to_jsonb(s) ->> 'invalidation_reason' IS NULL";

}  // namespace

Slot::Slot(Connection& connection, const std::string& pipeline)
    : connection_(connection),
      name_(ObjectName(pipeline) + "_" +
            connection.Query("SELECT oid FROM pg_database WHERE datname = current_database()")[0]
                .Text()) {}

Slot::State Slot::Read() {
  const Result result = connection_.Query(
      "SELECT plugin = 'pgoutput' AND " + std::string(kSoundSlot) +
          ", confirmed_flush_lsn, pg_current_wal_lsn() - restart_lsn, pg_current_wal_flush_lsn(), "
          "(to_jsonb(s) ->> 'failover')::bool "
          "FROM pg_replication_slots s WHERE slot_name = $1",
      {name_});
  Fields row = result[0];
  return {!result.empty(),        row.Bool(),           ParseLsn(row.View()),
          row.Number<uint64_t>(), ParseLsn(row.View()), row.Bool()};
}

bool Slot::IsYoungerThan(const std::string& publication) {
  const Result younger = connection_.Query(
      "SELECT FROM pg_replication_slots s, pg_publication p "
      "WHERE slot_name = $1 AND pubname = $2 AND age(p.xmin) > age(s.catalog_xmin)",
      {name_, publication});
  return !younger.empty();
}

void Slot::Release() {
  const auto deadline = Clock::now() + kReleaseWait;
  const std::string sql =
      "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots "
      "WHERE slot_name = $1 AND active";
  while (!connection_.Query(sql, {name_}).empty()) {
    if (Clock::now() >= deadline) {
      throw Error(ErrorKind::kBusy, "another session holds the replication slot " + name_,
                  "stop the program behind active_pid in pg_replication_slots");
    }
    std::this_thread::sleep_for(kReleasePoll);
  }
}

void Slot::Drop() {
  Release();
  connection_.Query(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1",
      {name_});
}

void Slot::CopyFrom(const std::string& original) {
  const Result sound = connection_.Query(
      "SELECT FROM pg_replication_slots s WHERE slot_name::text = $1 AND slot_name <> $2 "
      "AND database = current_database() AND " +
          std::string(kSoundSlot),
      {original, name_});
  if (sound.empty()) {
    throw Error(ErrorKind::kConfig,
                "cannot start at " + Printable(original) +
                    ": this database has no usable logical replication slot of that name",
                "set `start_at` to a slot_name in pg_replication_slots, or remove it to start with "
                "a snapshot");
  }
  Drop();
  connection_.Query("SELECT pg_copy_logical_replication_slot($1, $2, false, 'pgoutput')",
                    {original, name_});
}

uint64_t ReadSystemId(Connection& replication) {
  return replication.Script("IDENTIFY_SYSTEM").at(0)[0].Number<uint64_t>();
}

}  // namespace freshet::postgres
