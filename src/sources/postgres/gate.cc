#include "sources/postgres/gate.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace freshet::postgres {
namespace {

// Far less than any server needs to use up 2^31 transaction ids.
constexpr std::chrono::minutes kSnapshotLife{5};

constexpr Lsn kWalPageHeaderBytes = 24;

uint32_t ParseXid(std::string_view text) {
  const auto xid = ParseNumber<uint64_t>(text);
  if (!xid) {
    throw Error(ErrorKind::kCorrupt, "PostgreSQL sent a malformed snapshot",
                "check that the source is PostgreSQL itself; if it is, report this as a bug");
  }
  return static_cast<uint32_t>(*xid);
}

// The names in a setting such as `ANY 2 (a, "b c")`, in lower case.
std::vector<std::string> StandbyNames(std::string_view setting) {
  std::vector<std::string> names(1);
  bool quoted = false;
  for (const char letter : Lower(setting)) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (quoted || std::string_view(" \t\n,()").find(letter) == std::string_view::npos) {
      names.back() += letter;
    } else {
      names.emplace_back();
    }
  }
  std::erase(names, "");
  return names;
}

}  // namespace

Snapshot::Snapshot(std::string_view text) {
  // xmin:xmax:running,running
  const size_t start = text.find(':') + 1;
  const size_t end = text.rfind(':');
  first_unseen_ = ParseXid(start == 0 || start > end ? "" : text.substr(start, end - start));
  for (const std::string_view xid : Split(text.substr(end + 1), ',')) {
    running_.push_back(ParseXid(xid));
  }
  std::ranges::sort(running_);
}

bool Snapshot::Sees(uint32_t xid) const {
  return static_cast<int32_t>(xid - first_unseen_) < 0 &&
         !std::ranges::binary_search(running_, xid);
}

std::string ReadServerIdentity(Connection& connection) {
  return connection.Query("SELECT pg_catalog.pg_postmaster_start_time()")[0].Text();
}

void Gate::DropVisible(std::vector<uint32_t>& xids) {
  const auto seen = [&](uint32_t xid) { return snapshot_ && snapshot_->Sees(xid); };
  if (Clock::now() - taken_ < kSnapshotLife) std::erase_if(xids, seen);
  if (xids.empty()) return;
  const auto sees_all = [&](const Snapshot& snapshot) {
    return std::ranges::all_of(xids, [&](uint32_t xid) { return snapshot.Sees(xid); });
  };
  if (own_.Show(server_, std::max(connected_, Clock::now() - kSnapshotLife), sees_all)) {
    xids.clear();
    return;
  }

  taken_ = Clock::now();
  const Result result = connection_.Prepared(
      "SELECT pg_current_snapshot(), current_setting('synchronous_standby_names'), "
      "current_setting('application_name')");
  Fields row = result[0];
  snapshot_.emplace(row.View());
  std::erase_if(xids, seen);
  if (xids.empty()) return;
  const std::string_view standby_names = row.View();
  if (const auto conflict = FindStandbyConflict(standby_names, row.View())) throw Error(*conflict);
}

Lsn Barrier::Take() {
  const Result result = connection_.Prepared(
      "SELECT pg_current_snapshot(), pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn()");
  Fields row = result[0];
  const std::string_view snapshot = row.View();
  // Nothing has committed since, whatever the server has logged for its own purposes.
  if (snapshot == snapshot_) return lsn_;

  const Lsn inserted = ParseLsn(row.View());
  const Lsn flushed = ParseLsn(row.View());
  const bool at_page_start = flushed % kWalPageBytes == 0;
  if (flushed + (at_page_start ? kWalPageHeaderBytes : 0) >= inserted) {
    lsn_ = flushed;
  } else {
    // Readers get only what is flushed, and the rest may hold asynchronous commits. A commit of
    // our own flushes it.
    lsn_ = ParseLsn(
        connection_.Prepared("SELECT pg_logical_emit_message(true, 'freshet', ''::text)")[0]
            .View());
  }
  snapshot_ = snapshot;
  return lsn_;
}

std::optional<Error> FindStandbyConflict(std::string_view standby_names,
                                         std::string_view application) {
  const auto matches = [&](const std::string& name) {
    return name == "*" || name == Lower(application);
  };
  if (std::ranges::none_of(StandbyNames(standby_names), matches)) return std::nullopt;
  return Error(ErrorKind::kConfig,
               fmt::format("synchronous_standby_names is '{}', which would make Freshet a "
                           "synchronous standby and hang the application's commits",
                           standby_names),
               "name the real standbys: ALTER SYSTEM SET synchronous_standby_names = "
               "'standby1, standby2'; SELECT pg_reload_conf();");
}

}  // namespace freshet::postgres
