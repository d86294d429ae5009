#include "sources/postgres/writers.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "core/error.h"
#include "core/text.h"

namespace freshet::postgres {
namespace {

constexpr std::chrono::seconds kWriterWait{1};
constexpr std::chrono::milliseconds kWriterPoll{10};

// A transaction holds the lock on its own id until it is visible, also while it is prepared. One
// that has no id yet has written nothing.
constexpr std::string_view kWritersSql = R"(
  WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
  SELECT DISTINCT x.transactionid::text FROM locks t JOIN locks x USING (virtualtransaction)
  WHERE t.mode = 'RowExclusiveLock' AND x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock'
    AND t.database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND )";

}  // namespace

void EarlyWriters::Note(Connection& connection, const std::string& condition,
                        const std::string& parameter) {
  const Result writers = connection.Query(std::string(kWritersSql) + condition, {parameter});
  for (Fields row : writers.rows()) {
    std::string xid = row.Text();
    if (std::ranges::count(xids_, xid) == 0) xids_.push_back(std::move(xid));
  }
}

void EarlyWriters::NoteAll(Connection& connection, std::span<const uint32_t> relations) {
  if (relations.empty()) return;
  std::vector<std::string> oids;
  for (const uint32_t oid : relations) oids.push_back(std::to_string(oid));
  Note(connection, "t.relation = ANY (string_to_array($1, ' ')::oid[])", Join(oids, " "));
}

void EarlyWriters::NoteAll(Connection& connection, const std::string& publication) {
  Note(connection, "t.relation IN (SELECT relid FROM pg_get_publication_tables($1::text))",
       publication);
}

void EarlyWriters::NoteOlder(Connection& connection, const std::string& publication) {
  Note(connection,
       "EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid "
       "WHERE p.pubname = $1 AND r.prrelid = t.relation "
       "AND age(r.xmin) BETWEEN 0 AND age(x.transactionid))",
       publication);
}

void EarlyWriters::Await(Connection& connection) {
  const auto deadline = Clock::now() + kWriterWait;
  while (!xids_.empty()) {
    const Result open = connection.Query(
        "SELECT transactionid FROM pg_locks WHERE mode = 'ExclusiveLock' AND granted "
        "AND transactionid::text = ANY (string_to_array($1, ' '))",
        {Join(xids_, " ")});
    xids_.clear();
    for (Fields row : open.rows()) xids_.push_back(row.Text());
    if (xids_.empty()) break;
    if (Clock::now() >= deadline) {
      throw Error(ErrorKind::kBusy,
                  fmt::format("transaction {} wrote to a table before Freshet followed it, and is "
                              "still open",
                              xids_.front()),
                  "let it end; see backend_xid in pg_stat_activity, and pg_prepared_xacts");
    }
    std::this_thread::sleep_for(kWriterPoll);
  }
}

}  // namespace freshet::postgres
