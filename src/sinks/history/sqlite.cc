#include "sinks/history/sqlite.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cerrno>

#include "core/error.h"

namespace freshet::history {
namespace {

// SQLite takes a null pointer for NULL, and an empty view may hold one.
const char* DataOf(std::string_view text) { return text.empty() ? "" : text.data(); }

}  // namespace

Rows::~Rows() { sqlite3_reset(statement_); }

void Rows::Bind(int64_t value) { sqlite3_bind_int64(statement_, ++bound_, value); }

void Rows::Bind(std::string_view text) {
  const int code = sqlite3_bind_text64(statement_, ++bound_, DataOf(text), text.size(),
                                       SQLITE_STATIC, SQLITE_UTF8);
  if (code != SQLITE_OK) connection_.Fail(code);
}

void Rows::Bind(OrNull value) { Bind(value.text.empty() ? nullptr : &value.text); }

void Rows::Bind(const std::string_view* text) {
  if (text == nullptr) {
    sqlite3_bind_null(statement_, ++bound_);
  } else {
    Bind(*text);
  }
}

void Rows::Bind(Blob value) {
  const int code = sqlite3_bind_blob64(statement_, ++bound_, DataOf(value.bytes),
                                       value.bytes.size(), SQLITE_STATIC);
  if (code != SQLITE_OK) connection_.Fail(code);
}

bool Rows::Next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) connection_.Fail(code);
  return code == SQLITE_ROW;
}

bool Rows::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int64_t Rows::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Rows::Text(int column) const {
  // Asked for as a blob, text is not copied to put a zero after it.
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Connection::Connection(std::string path, std::chrono::milliseconds patience)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close_v2) {
  // Counting memory takes a lock that all connections share, at each allocation.
  [[maybe_unused]] static const int kUncounted = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* handle = nullptr;
  const int code =
      sqlite3_open_v2(path_.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (code != SQLITE_OK) Fail(code);
  SetPatience(patience);
}

Connection::~Connection() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
}

void Connection::Execute(const std::string& script) {
  const int code = sqlite3_exec(handle(), script.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) Fail(code);
}

std::chrono::milliseconds Connection::SetPatience(std::chrono::milliseconds patience) {
  sqlite3_busy_timeout(handle(), static_cast<int>(patience.count()));
  return std::exchange(patience_, patience);
}

bool Connection::Moved() const {
  int moved = 0;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Connection::Fail(int code) const {
  const auto error = [&](ErrorKind kind, const char* cure) {
    return Error(kind, fmt::format("the history file {}: {}", path_, sqlite3_errmsg(handle())),
                 cure);
  };
  const int cause = sqlite3_system_errno(handle());
  const bool no_room = code == SQLITE_CANTOPEN && (cause == ENOSPC || cause == EDQUOT);
  switch (no_room ? SQLITE_FULL : code) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
      throw error(ErrorKind::kUnavailable,
                  "free some space on its disk, or raise its quota or size limit; the history then "
                  "goes on where it stopped");
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
      throw error(ErrorKind::kUnavailable,
                  "wait for `freshet history --forget`, or wake or end the process that is writing "
                  "to it, such as a paused Freshet; `lslocks` names it");
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
    case SQLITE_PERM:
      throw error(ErrorKind::kConfig,
                  "run as the user that owns it, with a `data_dir` that it can write to");
    case SQLITE_TOOBIG:
      throw error(ErrorKind::kConfig,
                  "an event must be under 1 GB: `exclude` the table's largest column");
    default:
      throw error(ErrorKind::kConfig,
                  "restore it from a backup, or move it away to start a new history");
  }
}

sqlite3_stmt* Connection::Prepared(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    const int code =
        sqlite3_prepare_v3(handle(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr);
    if (code != SQLITE_OK) Fail(code);
  }
  return statement;
}

int64_t Connection::Changes() const { return sqlite3_changes64(handle()); }

Transaction::Transaction(Connection& connection, Mode mode) : connection_(connection) {
  connection_.Run(mode == Mode::kWrite ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::~Transaction() {
  if (sqlite3_get_autocommit(connection_.handle()) != 0) return;
  sqlite3_exec(connection_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace freshet::history
