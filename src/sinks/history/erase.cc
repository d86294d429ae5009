#include "sinks/history/erase.h"

#include <thread>

#include "core/time.h"
#include "sinks/history/row_index.h"
#include "sinks/history/tallies.h"

namespace freshet::history {
namespace {

constexpr std::chrono::seconds kForgetPatience{30};

void RemoveFromBaseline(Connection& db, std::string_view table, std::string_view key) {
  db.Run("DELETE FROM baseline WHERE table_name = ? AND key = ?", table, key);
}

void ApplyToBaseline(Connection& db, const Record& record) {
  if (record.moved) RemoveFromBaseline(db, record.table, record.old_key);
  if (record.op == Operation::kTruncate) {
    db.Run("DELETE FROM baseline WHERE table_name = ?", record.table);
  } else if (record.op == Operation::kDelete) {
    RemoveFromBaseline(db, record.table, record.key);
  } else if (record.has_key()) {
    db.Run(
        "INSERT INTO baseline VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT DO UPDATE SET event = ?3, after = ?4",
        record.table, record.key, record.id, record.after);
  }
}

// Rows that an expired snapshot left out had been deleted.
void DropUnseenRows(Connection& db, int64_t expired_id) {
  for (Rows rows = db.Query("UPDATE breaks SET snapshot = 'expired' WHERE snapshot = 'ended' "
                            "AND snapshot_end <= ? RETURNING table_name, event",
                            expired_id);
       rows.Next();) {
    db.Run("DELETE FROM baseline WHERE table_name = ? AND event <= ?", rows.Text(0),
           rows.Integer(1));
  }
}

Forgotten RemoveRow(Connection& db, const std::string& table, const std::string& key) {
  Transaction transaction(db, Transaction::Mode::kWrite);
  State state = State::Read(db);
  Forgotten forgotten;
  Tallies removed(db);
  Tallies halves(db);
  std::vector<int64_t> ids;
  VisitRow(db, table, key, {}, [&](const Record& record) {
    ids.push_back(record.id);
    return true;
  });
  for (const int64_t id : ids) {
    if (Rows rows = db.Query("SELECT * FROM events WHERE id = ?", id); rows.Next()) {
      const Record record = RecordOf(rows);
      removed.Count(record, -1);
      if (record.moved)
        forgotten.other_keys.emplace(record.key == key ? record.old_key : record.key);
    }
    db.Run("DELETE FROM events WHERE id = ? AND old_key IS NULL", id);
    Rows rows = db.Query(
        "UPDATE events SET op = iif(key = ?2, 'delete', 'insert'), key = iif(key = ?2, old_key, "
        "key), "
        "before = iif(key = ?2, before, NULL), after = iif(key = ?2, NULL, after), old_key = NULL "
        "WHERE id = ?1 RETURNING *",
        id, key);
    if (rows.Next()) halves.Count(RecordOf(rows), 1);
  }
  forgotten.events = static_cast<int64_t>(ids.size());
  removed.Write();
  halves.Write();
  RemoveFromBaseline(db, table, key);
  Unindex(db, state, table, key);
  state.Write(db);
  transaction.Commit();
  return forgotten;
}

// Zeroing what was deleted is not enough: where SQLite has moved a record between pages, a copy may
// lie in the free space of the old one.
void Scrub(Connection& db) {
  db.Execute("VACUUM");
  const auto deadline = Clock::now() + kForgetPatience;
  // It does not wait for another process's checkpoint.
  while (db.Integer("PRAGMA wal_checkpoint(TRUNCATE)") != 0) {
    if (Clock::now() > deadline) {
      throw Error(ErrorKind::kBusy, "another program is still reading the file as it was",
                  "end its transaction");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

bool HasExpiring(Connection& db, int64_t cutoff_us) {
  return db.Integer("SELECT time_us < ? FROM events ORDER BY id LIMIT 1", cutoff_us) == 1;
}

void Expire(Connection& db, State& state, int64_t cutoff_us, int64_t most) {
  Tallies tallies(db);
  for (Rows rows = db.Query("SELECT * FROM events ORDER BY id LIMIT ?", most); rows.Next();) {
    const Record record = RecordOf(rows);
    if (record.time_us >= cutoff_us) break;
    ApplyToBaseline(db, record);
    tallies.Count(record, -1);
    state.expired_id = record.id;
    state.expired_us = std::max(state.expired_us, record.time_us);
  }
  db.Run("DELETE FROM events WHERE id <= ?", state.expired_id);
  DropUnseenRows(db, state.expired_id);
  tallies.Write();
}

Forgotten Forget(const std::string& path, const std::string& table, const std::string& key) {
  const std::unique_ptr<Connection> db = OpenExisting(path);
  if (!db) return {};
  db->SetPatience(kForgetPatience);
  db->Execute("PRAGMA secure_delete = ON; PRAGMA synchronous = FULL");
  Forgotten forgotten = RemoveRow(*db, table, key);
  try {
    Scrub(*db);
  } catch (const Error& error) {
    throw Error(ErrorKind::kUnavailable,
                "the events are deleted, but their bytes may remain: " + error.cause(),
                error.kind() == ErrorKind::kBusy
                    ? error.cure() + ", and run the command again"
                    : "make room for a copy of the file both beside it and in SQLITE_TMPDIR, and "
                      "run the command again");
  }
  return forgotten;
}

}  // namespace freshet::history
