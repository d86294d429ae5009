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
  // How far the writes that any gateway has acknowledged must have come.
  enum class Stage : uint8_t { kKnown, kCommitted, kRetired };

  struct Wait {
    Stage stage = Stage::kRetired;
    Clock::duration patience{};
    bool through_stall = false;  // Whether it waits on while the database takes no writes.
    // Whether it fails if Redis cannot say what other gateways have queued.
    bool needs_redis = true;
    std::function<void(const std::optional<Error>&)> done;  // Must not block.
  };

  WriteBehind(Source& source, ReadServices& services);

  // Empties `jobs`. Each goes back to its origin once it is in Redis, or has failed.
  void Submit(std::vector<Job>& jobs);
  void Await(Wait wait);
  // The same, blocking, and without `done`.
  std::optional<Error> AwaitHere(Wait wait);

  // Jobs wait from each Pause() until its Resume().
  void Pause();
  void Resume();

  // Whether any gateway may have queued writes to the table.
  bool Concerns(const TableSchema& table) const;
  // False until Redis has been asked for the queue that an earlier run left.
  bool started() const { return started_.load(); }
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
    int pauses = 0;
    bool stirred = false;
    Clock::time_point unmirrored;  // The pipeline was not running at this time.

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
  void Retire(Clock::time_point unmirrored);
  void AnswerWaiters();

  ReadServices& services_;
  const bool configured_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  Backlog backlog_;
  Appender appender_;
  std::vector<Waiter> waiters_;
  Clock::time_point poll_due_;
  std::string complaint_;
  bool finished_ = false;  // No entry writes behind, and what was left of a queue is done with.
  std::atomic<bool> started_ = false;
  std::atomic<bool> redis_failing_ = false;
  Flusher flusher_;
  std::jthread thread_;
};

bool WritesBehind(const Config& config);

}  // namespace freshet::gateway
