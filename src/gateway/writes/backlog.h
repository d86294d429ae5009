#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/writes/pending_rows.h"

namespace freshet::gateway {

// This process's copy of the write-behind queue, whichever gateway appended to it. A write is
// queued, then committed once the database has it, then retired once reads find it without the
// overlay. Each stage is reached in the order of the sequence numbers. For any thread.
class Backlog {
 public:
  // An entry, and the sequence numbers of its writes.
  struct Item {
    QueueEntryPtr entry;
    uint64_t first = 0;
    uint64_t last = 0;
    Clock::time_point committed_at;
  };

  struct Progress {
    uint64_t queued = 0;
    uint64_t committed = 0;
    uint64_t retired = 0;
    size_t bytes = 0;            // Of what is not retired.
    std::optional<Error> stall;  // Why the last attempt to commit failed.
  };

  // For an entry of this process's, `before_each` is called before each write is added. It may use
  // only `rows`, and returns the `as_of` for PendingRows::Add().
  using BeforeEach = std::function<Clock::time_point(const PendingRows& rows)>;
  void Add(QueueEntryPtr entry, const BeforeEach& before_each = nullptr);

  // The oldest entries that are not committed. Unless `hurry`, it gives a few time to become many.
  // Returns none when Hurry() is called, or `stop` is requested.
  std::vector<Item> AwaitUncommitted(const std::stop_token& stop);
  // Somebody waits for the queue to drain.
  void Hurry();
  void Correct(const QueuedWrite& write, uint64_t sequence, std::string_view sum);
  void Commit(uint64_t sequence);
  void Stall(const Error& error);
  void Doubt();  // As PendingRows::Doubt().

  // Retires the entries that were committed before `time`, and returns them.
  std::vector<Item> Retire(Clock::time_point time);
  std::optional<Clock::time_point> OldestCommit() const;
  QueueEntryPtr OldestEntry() const;  // Null if all are retired.

  Progress progress() const;
  // One atomic load.
  bool empty() const { return empty_.load(); }

  // Whether any write may be to this row.
  bool MayHold(const Scope& scope, std::string_view row_id) const;
  bool HoldsStrangers(const Scope& scope) const;
  std::optional<Patch> Find(const Scope& scope, std::string_view row_id, Arena& arena) const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Item> uncommitted_;
  std::deque<Item> committed_;
  PendingRows rows_;
  Progress progress_;
  bool hurried_ = false;
  std::atomic<bool> empty_ = true;
};

}  // namespace freshet::gateway
