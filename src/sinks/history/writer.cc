#include "sinks/history/writer.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <csignal>
#include <map>

#include "core/time.h"
#include "sinks/checkpoint.h"
#include "sinks/history/appender.h"
#include "sinks/history/erase.h"

namespace freshet::history {
namespace {

// 64 MB. Many commits rewrite the same index pages, and a checkpoint copies each only once.
constexpr int kLogPages = 8192;
constexpr std::chrono::milliseconds kReaderPatience{200};
// A commit may expire as many events as it adds, and these besides.
constexpr int64_t kExpiriesPerTurn = 10'000;
constexpr size_t kLargeCommit = 4096;
constexpr std::chrono::seconds kLargeCacheLife{5};

int64_t CutoffUs(std::chrono::milliseconds keep) {
  return keep.count() == 0 ? kEarliest : NowUs() - std::chrono::microseconds(keep).count();
}

}  // namespace

std::string ReadCheckpoint(Connection& db, const std::string& part) {
  Rows rows = db.Query("SELECT checkpoint FROM checkpoints WHERE part = ?", part);
  return rows.Next() ? std::string(rows.Text(0)) : std::string();
}

std::shared_ptr<Writer> Writer::For(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Writer>> writers;
  const std::lock_guard lock(mutex);
  if (std::shared_ptr<Writer> writer = writers[path].lock()) {
    const std::lock_guard turn(writer->mutex_);
    if (!writer->db_->Moved()) return writer;
  }
  auto writer = std::make_shared<Writer>(path);
  writers[path] = writer;
  return writer;
}

Writer::Writer(const std::string& path) {
  // So that a limit on the size of files fails the write, and does not end the process.
  std::signal(SIGXFSZ, SIG_IGN);  // NOLINT(cert-err33-c)
  db_ = OpenOrCreate(path);
  db_->Execute(
      "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY; "
      "PRAGMA journal_size_limit = 134217728");
  const auto note_size = [](void* writer, sqlite3*, const char*, int pages) {
    static_cast<Writer*>(writer)->log_pages_ = pages;
    return SQLITE_OK;
  };
  sqlite3_wal_hook(db_->handle(), note_size, this);
}

void Writer::Require(const Part& part) {
  const std::string stored = db_->Moved() ? "" : ReadCheckpoint(*db_, part.name);
  if (stored == part.checkpoint && !db_->Moved()) return;
  if (stored.empty()) {
    throw Error(ErrorKind::kSinkLost,
                fmt::format("the history file {}, or its checkpoint, was removed", db_->path()),
                "none is needed: the history starts again, with a snapshot");
  }
  throw Error(ErrorKind::kFenced, "another process has taken over the history",
              "none is needed: this one stands by");
}

void Writer::Commit(const Part& part, const Writes& writes, const std::string& checkpoint) {
  const std::lock_guard lock(mutex_);
  FitCache(writes.steps.size());
  Transaction transaction(*db_, Transaction::Mode::kWrite);
  Require(part);
  State state = State::Read(*db_);
  AppendWrites(*db_, state, writes, part.name.empty());
  if (const int64_t cutoff_us = CutoffUs(part.keep); HasExpiring(*db_, cutoff_us)) {
    Expire(*db_, state, cutoff_us, kExpiriesPerTurn + std::ssize(writes.steps));
  }
  state.Write(*db_);
  db_->Run("INSERT INTO checkpoints VALUES (?1, ?2) ON CONFLICT DO UPDATE SET checkpoint = ?2",
           part.name, checkpoint);
  transaction.Commit();
  LimitLog();
}

void Writer::Probe(const Part& part) {
  {
    const std::lock_guard lock(mutex_);
    FitCache(0);
    Require(part);
    if (!HasExpiring(*db_, CutoffUs(part.keep))) return;
  }
  Commit(part, {}, part.checkpoint);
}

// Only large commits gain from a large cache. Under a trickle it would fill for hours with pages
// that are never read again.
void Writer::FitCache(size_t steps) {
  const Clock::time_point now = Clock::now();
  if (steps >= kLargeCommit) large_until_ = now + kLargeCacheLife;
  const bool large = now < large_until_;
  if (std::exchange(cache_is_large_, large) == large) return;
  db_->Execute(large ? "PRAGMA cache_size = -65536" : "PRAGMA cache_size = -2000");
}

// SQLite's own checkpoints never wait, so overlapping readers would let the log grow for ever. A
// failure here loses nothing: the commit is in the log.
void Writer::LimitLog() {
  if (log_pages_ < kLogPages) return;
  const bool waits = log_pages_ >= impatient_below_;
  const std::chrono::milliseconds usual = db_->SetPatience(kReaderPatience);
  const int code = sqlite3_wal_checkpoint_v2(
      db_->handle(), nullptr, waits ? SQLITE_CHECKPOINT_RESTART : SQLITE_CHECKPOINT_PASSIVE,
      nullptr, nullptr);
  db_->SetPatience(usual);
  if (waits) impatient_below_ = code == SQLITE_OK ? 0 : log_pages_ + kLogPages;
}

std::optional<std::vector<std::vector<std::string>>> Writer::FindLinks(
    const std::string& table, std::span<const std::string> prefixes, size_t limit) {
  const std::lock_guard lock(mutex_);
  const Transaction moment(*db_, Transaction::Mode::kRead);
  std::vector<std::vector<std::string>> found;
  for (const std::string& prefix : prefixes) {
    std::vector<std::string>& links = found.emplace_back();
    Rows rows = db_->Query("SELECT link FROM links WHERE table_name = ? AND link >= ? ORDER BY 1",
                           table, Blob{prefix});
    while (rows.Next() && rows.Text(0).starts_with(prefix)) {
      if (limit-- == 0) return std::nullopt;
      links.emplace_back(rows.Text(0));
    }
  }
  return found;
}

}  // namespace freshet::history
