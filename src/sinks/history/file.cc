#include "sinks/history/file.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace freshet::history {
namespace {

constexpr int64_t kApplicationId = 0x46525348;  // FRSH
constexpr int64_t kFormat = 1;
constexpr std::chrono::milliseconds kLockPatience{1500};

// `events` has no index of SQLite's, so that a commit only appends to it. `zones`, `transactions`
// and the two tables of keys stand in for them.
constexpr const char* kSchema = R"(
CREATE TABLE events (
  id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, key TEXT, old_key TEXT, op TEXT NOT NULL,
  txn TEXT, time_us INTEGER NOT NULL, before TEXT, after TEXT, reason TEXT);
CREATE TABLE baseline (
  table_name TEXT, key TEXT, event INTEGER NOT NULL, after TEXT NOT NULL,
  UNIQUE (table_name, key));
CREATE TABLE breaks (
  id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, kind TEXT NOT NULL, event INTEGER NOT NULL,
  since_us INTEGER NOT NULL, time_us INTEGER NOT NULL, snapshot TEXT, snapshot_end INTEGER);
CREATE INDEX breaks_by_table ON breaks (table_name);
CREATE TABLE keys (hash INTEGER, event INTEGER, PRIMARY KEY (hash, event)) WITHOUT ROWID;
CREATE TABLE recent_keys (hash INTEGER, event INTEGER, PRIMARY KEY (hash, event)) WITHOUT ROWID;
CREATE TABLE zones (
  zone INTEGER, table_name TEXT, op INTEGER, events INTEGER NOT NULL,
  first_event INTEGER NOT NULL, last_event INTEGER NOT NULL,
  min_time_us INTEGER NOT NULL, max_time_us INTEGER NOT NULL,
  PRIMARY KEY (zone, table_name, op)) WITHOUT ROWID;
CREATE TABLE transactions (
  txn TEXT, time_us INTEGER, events INTEGER NOT NULL,
  first_event INTEGER NOT NULL, last_event INTEGER NOT NULL,
  PRIMARY KEY (txn, time_us)) WITHOUT ROWID;
CREATE TABLE transaction_sizes (events INTEGER PRIMARY KEY, transactions INTEGER NOT NULL);
CREATE TABLE checkpoints (part TEXT PRIMARY KEY, checkpoint TEXT NOT NULL);
CREATE TABLE followed (table_name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE links (table_name TEXT, link BLOB, PRIMARY KEY (table_name, link)) WITHOUT ROWID;
CREATE TABLE state (
  last_id INTEGER, expired_id INTEGER, expired_us INTEGER, latest_time_us INTEGER,
  recent_keys INTEGER, sweep_hash INTEGER, file INTEGER);
INSERT INTO state VALUES (0, 0, 0, 0, 0, 0, random() & 0xFFFFFFFFFF | 1);
)";

// False for a file with nothing in it.
bool HasSchema(Connection& db) {
  Rows rows = db.Query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  if (!rows.Next() || rows.Integer(2) == 0) return false;
  if (rows.Integer(0) != kApplicationId) {
    throw Error(ErrorKind::kConfig, fmt::format("{} is not a Freshet history", db.path()),
                "move it away, or choose another `data_dir`");
  }
  if (rows.Integer(1) != kFormat) {
    throw Error(ErrorKind::kConfig,
                fmt::format("{} is in format {}, and this version reads format {}", db.path(),
                            rows.Integer(1), kFormat),
                "run the newer Freshet that wrote it");
  }
  return true;
}

// SQLite gives the files beside it the same mode.
void CreatePrivately(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path.parent_path(), error)) {
    std::filesystem::permissions(path.parent_path(), std::filesystem::perms::owner_all, error);
  }
  // With no descriptor: closing one would drop the locks that this process holds on the file.
  if (!error && mknod(path.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0) != 0 && errno != EEXIST) {
    error.assign(errno, std::generic_category());
  }
  if (!error) return;
  throw Error(error == std::errc::no_space_on_device ? ErrorKind::kUnavailable : ErrorKind::kConfig,
              fmt::format("cannot create {}: {}", path.string(), error.message()),
              "set `data_dir` to a folder with free space that this user can write to");
}

}  // namespace

std::string PathOf(const Config& config) {
  const auto folder = std::filesystem::absolute(config.data_dir);
  return (folder / (config.name + "-history.sqlite")).lexically_normal();
}

std::unique_ptr<Connection> OpenExisting(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) return nullptr;
  auto db = std::make_unique<Connection>(path, kLockPatience);
  if (!HasSchema(*db)) return nullptr;
  return db;
}

std::unique_ptr<Connection> OpenOrCreate(const std::string& path) {
  if (auto db = OpenExisting(path)) return db;
  CreatePrivately(path);
  auto db = std::make_unique<Connection>(path, kLockPatience);
  db->Execute("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL");
  Transaction transaction(*db, Transaction::Mode::kWrite);
  if (!HasSchema(*db)) {
    db->Execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}", kSchema,
                            kApplicationId, kFormat));
  }
  transaction.Commit();
  return db;
}

State State::Read(Connection& db) {
  Rows rows = db.Query("SELECT * FROM state");
  rows.Next();
  return {rows.Integer(0), rows.Integer(1), rows.Integer(2), rows.Integer(3),
          rows.Integer(4), rows.Integer(5), rows.Integer(6)};
}

void State::Write(Connection& db) const {
  db.Run(
      "UPDATE state SET last_id = ?, expired_id = ?, expired_us = ?, latest_time_us = ?, "
      "recent_keys = ?, sweep_hash = ?",
      last_id, expired_id, expired_us, latest_time_us, recent_keys, sweep_hash);
}

Record RecordOf(const Rows& rows) {
  const auto* const op =
      std::find(kOperationNames.begin(), kOperationNames.end() - 1, rows.Text(4));
  const bool moved = !rows.IsNull(3);
  return {.id = rows.Integer(0),
          .table = rows.Text(1),
          .key = rows.Text(2),
          .old_key = rows.Text(3),
          .moved = moved,
          .op = static_cast<Operation>(op - kOperationNames.begin()),
          .txn = rows.Text(5),
          .time_us = rows.Integer(6),
          .before = rows.Text(7),
          .after = rows.Text(8),
          .reason = rows.Text(9)};
}

}  // namespace freshet::history
