#pragma once

#include <absl/container/flat_hash_map.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "gateway/writes/job.h"
#include "gateway/writes/row_store.h"
#include "gateway/writes/transactor.h"
#include "gateway/writes/write_behind.h"

namespace freshet::gateway {

// Commits write-through jobs. One thread takes all that have arrived into one transaction, and
// waits for no lock. A job that must wait moves to a side thread, and its client's later jobs are
// parked until it is done, so that each client keeps its order and none holds up another.
class WriteThrough {
 public:
  static constexpr size_t kSideThreads = 3;
  // How long a job may wait for locks, and for write-behind writes to its rows.
  static constexpr std::chrono::seconds kPatience{10};

  WriteThrough(Source& source, WriteBehind& behind);

  // For any thread. Empties `jobs`; each goes back to its origin with its reply.
  void Submit(std::vector<Job>& jobs);

 private:
  // A connection, and what goes with it.
  struct Desk {
    Transactor sql;
    RowStore store;
  };

  void Work(const std::stop_token& stop);
  bool Collect(const std::stop_token& stop);
  std::vector<Job> TakeBatch(size_t most);
  void LetQueueGoFirst(std::vector<Job>& batch);
  bool SharesTable(const Job& job) const;
  bool FollowsQueue(const Job& job) const;
  // Returns whether the batch was dealt with as a whole.
  bool CommitBatch(Desk& desk, std::vector<Job>& batch);
  void SetAside(std::vector<Job>& batch, const std::function<bool(const Job&)>& chosen);
  void WorkAside(const std::stop_token& stop);
  void CommitAside(Desk& desk, Job& job);

  // Sets the replies, or returns why nothing was committed.
  std::optional<Error> Commit(Desk& desk, std::span<Job> jobs, bool patient);

  Source& source_;
  WriteBehind& behind_;

  // The main thread's.
  std::deque<Job> pending_;
  absl::flat_hash_map<uint64_t, std::vector<Job>> parked_;  // By session.

  std::mutex mutex_;  // Guards the next three.
  std::vector<Job> arrived_;
  std::deque<Job> aside_;
  std::vector<uint64_t> released_;  // Sessions whose job aside is done.
  std::condition_variable_any wake_;
  std::condition_variable_any wake_aside_;
  std::vector<std::jthread> threads_;
};

}  // namespace freshet::gateway
