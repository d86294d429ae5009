#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "gateway/reads/read_services.h"
#include "gateway/writes/appender.h"
#include "gateway/writes/backlog.h"
#include "gateway/writes/flusher.h"
#include "gateway/writes/job.h"

namespace freshet::gateway {

// Write-behind for one process: a thread that talks to Redis, and the flusher. It runs whatever
// the config says, as an earlier config may have left a queue. For any thread.
class WriteBehind {
 public:
  // How far the writes that any gateway has acknowledged must have come. Only Redis knows them
  // all, so a wait fails while it cannot be reached.
  enum class Stage : uint8_t { kKnown, kCommitted, kRetired };

  struct Wait {
    Stage stage = Stage::kRetired;
    Clock::duration patience{};
    bool through_stall = false;  // Whether it waits on while the database takes no writes.
    std::function<void(const std::optional<Error>&)> done;  // Must not block.
  };

  WriteBehind(Source& source, ReadServices& services);

  // Empties `jobs`. Each goes back to its origin once it is in Redis, or has failed.
  void Submit(std::vector<Job>& jobs);
  void Await(Wait wait);
  // The same, blocking, and without `done`.
  std::optional<Error> AwaitHere(Wait wait);

  // Whether any gateway may have queued writes to the table.
  bool Concerns(const TableSchema& table) const;
  // Whether the backlog has every write that was acknowledged more than max_staleness before `now`.
  bool IsCurrent(Clock::time_point now) const { return now - staleness_ <= read_at_.load(); }
  // Whether a bounded read at `now` may be answered with `patch`.
  bool Vouches(const Patch& patch, Clock::time_point now) const {
    return patch.as_of >= std::max(now - staleness_, written_through_at_.load());
  }
  // A write-through write to a table that this Concerns() has been committed.
  void NoteWrittenThrough();
  bool configured() const { return configured_; }

  const Backlog& backlog() const { return backlog_; }
  Flusher& flusher() { return flusher_; }

 private:
  // Shared with Mirror::Sync(), whose answer may outlive this object.
  struct Inbox {
    std::mutex mutex;
    std::condition_variable_any wake;
    std::vector<Job> jobs;
    std::vector<Wait> waits;

    bool stirred = false;

    void Stir();
  };

  struct Waiter {
    Wait wait;
    Clock::time_point deadline;
    uint64_t sequence = 0;
  };

  void Work(const std::stop_token& stop);
  void Append(std::vector<Job>& jobs);
  void Poll(std::vector<Wait>& waits);
  void OnProgress();
  void Retire();
  void AnswerWaiters();

  ReadServices& services_;
  const bool configured_;
  const Clock::duration staleness_;
  const Clock::duration poll_interval_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  Backlog backlog_;
  Appender appender_;
  std::vector<Waiter> waiters_;
  Clock::time_point poll_due_;
  std::string complaint_;
  bool finished_ = false;  // No entry writes behind, and what was left of a queue is done with.
  std::atomic<bool> started_ = false;  // Redis has been asked for what an earlier run left.
  std::atomic<Clock::time_point> read_at_{Clock::time_point::min()};
  std::atomic<Clock::time_point> written_through_at_{};
  Flusher flusher_;
  std::jthread thread_;
};

bool WritesBehind(const Config& config);

}  // namespace freshet::gateway
