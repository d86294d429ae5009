#include "sources/mysql/gate.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "core/text.h"
#include "sources/mysql/server_state.h"
#include "sources/mysql/statement.h"

namespace freshet::mysql {
namespace {

void AwaitCommits(const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(ErrorKind::kUnavailable, "a transaction is in the binary log but does not commit",
                  "check whether semi-synchronous replication is waiting for a replica");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// MySQL's transactions that have a GTID and are not visible yet, each as `number#thread`.
std::set<std::string> ReadOwnedGtids(Connection& connection) {
  std::string text = connection.QueryValue("SELECT @@GLOBAL.gtid_owned");
  std::ranges::replace(text, ',', ':');
  std::set<std::string> owned;
  for (const std::string_view part : Split(text, ':')) {
    if (part.find('#') != std::string_view::npos) owned.emplace(part);
  }
  return owned;
}

}  // namespace

std::optional<Commits::Receipt> CommitWithReceipt(Connection& connection) {
  const bool mariadb = connection.flavor() == Flavor::kMariadb;
  connection.Stream("COMMIT;" + std::string(mariadb ? kVisibleEndSql : LogStatusSql(connection)));
  try {
    const std::vector<TextRow> rows = RowsOf(connection.NextResult());
    if (mariadb) {
      const Place end = ParseVisibleEnd(rows);
      return Commits::Receipt{end, {.offset = end.offset}};
    }
    if (rows.empty()) return std::nullopt;
    return Commits::Receipt{ParseEndOfLog(rows[0]), {.gtids = GtidSet::Parse(rows[0].at(4))}};
  } catch (const Error&) {
    return std::nullopt;
  }
}

Gate::Gate(Connection& connection, std::string server, std::shared_ptr<Commits> own)
    : connection_(&connection), server_(std::move(server)), own_(std::move(own)) {
  Refresh();
}

void Gate::RequireXa(const std::string& name) {
  if (connection_->flavor() == Flavor::kMariadb) committing_.insert(name);
}

bool Gate::IsOpen(const GtidSet& gtids) {
  if (open_) return true;
  const auto passes = [&](const Horizon& horizon) {
    return connection_->flavor() == Flavor::kMariadb ? horizon.offset >= required_
                                                     : horizon.gtids.Contains(gtids);
  };
  open_ = (passes(visible_) || own_->Show(server_, connected_, passes) || passes(Refresh())) &&
          XaCommitsAreVisible();
  return open_;
}

void Gate::Watch(std::chrono::steady_clock::time_point now) {
  if (now - refreshed_ > std::chrono::seconds(1)) Refresh();
}

const Horizon& Gate::Refresh() {
  refreshed_ = std::chrono::steady_clock::now();
  bool went_back = false;
  if (connection_->flavor() == Flavor::kMariadb) {
    const LogOffset earlier = std::exchange(visible_.offset, ReadVisibleOffset(*connection_));
    went_back = visible_.offset < earlier;
  } else {
    const GtidSet earlier = std::exchange(visible_.gtids, ReadGtids(*connection_));
    went_back = !visible_.gtids.Contains(earlier);
  }
  if (went_back) ThrowLogReset();
  return visible_;
}

// MariaDB moves its visible offset past an XA COMMIT a moment before the engine commits. The id
// stays listed as prepared until then. It may also be listed because it is in use again, so the
// wait is bounded.
bool Gate::XaCommitsAreVisible() {
  if (committing_.empty()) return true;
  const auto now = std::chrono::steady_clock::now();
  if (!xa_deadline_) xa_deadline_ = now + std::chrono::seconds(1);
  std::set<std::string> listed;
  for (const TextRow& row : connection_->Query("XA RECOVER")) {
    const std::string_view id = row.at(3);
    const size_t split = std::min(ParseNumber<size_t>(row.at(1)).value_or(0), id.size());
    listed.insert(committing_.extract(XaName(id.substr(0, split), id.substr(split), row.at(0))));
  }
  committing_ = std::move(listed);
  if (!committing_.empty() && now < *xa_deadline_) return false;
  committing_.clear();
  xa_deadline_.reset();
  return true;
}

// Neither server gives an offset and its GTIDs in one step. MariaDB's are read first, so they may
// lack a few, until the next transaction of the domain. MySQL's are read last, so they may have a
// few more; those are visible, and a reader skips them.
Cursor AwaitVisibleEnd(Connection& connection) {
  Cursor cursor{.server = ReadServerIdentity(connection)};
  if (connection.flavor() == Flavor::kMariadb) {
    cursor.gtids = ReadGtids(connection);
    cursor.place = ReadEndOfLog(connection);
    AwaitCommits([&] { return ReadVisibleOffset(connection) >= cursor.place.offset; });
    return cursor;
  }
  cursor.place = ReadEndOfLog(connection);
  std::set<std::string> pending = ReadOwnedGtids(connection);
  AwaitCommits([&] {
    const std::set<std::string> owned = ReadOwnedGtids(connection);
    std::erase_if(pending, [&](const std::string& gtid) { return !owned.contains(gtid); });
    return pending.empty();
  });
  cursor.gtids = ReadGtids(connection);
  return cursor;
}

}  // namespace freshet::mysql
