#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "gateway/writes/backlog.h"
#include "gateway/writes/job.h"
#include "gateway/writes/queue_stream.h"
#include "gateway/writes/stored_rows.h"

namespace freshet::gateway {

// Keeps the queue in Redis and the backlog alike: appends this gateway's writes to both, and copies
// those of others, and of an earlier run, from the one to the other. For one thread, which must
// also be the one that retires writes, so that none leaves the overlay while a reply is worked out.
class Appender {
 public:
  Appender(Source& source, ReadServices& services, Backlog& backlog);

  // Sets each job's reply. Those that succeed go into one entry.
  void Append(std::span<Job> jobs);

  // Reads the queue to its end. Throws if Redis fails.
  void CatchUp();
  // For when entries may have been removed unread. Those may have overwritten the backlog's writes.
  void DoubtIfOvertaken();
  // Asks again whether Redis would keep the queue, and removes the entries that were released
  // before `time`.
  void Tend(bool warn, Clock::time_point time);
  void Release(const Backlog::Item& retired);
  bool has_released() const { return !released_.empty(); }
  void Disconnect() { stream_.reset(); }

 private:
  struct Epoch {
    uint64_t read = 0;  // The last offset in the backlog.
    uint64_t retired = 0;
  };

  template <typename Step>
  void WithStream(const Step& step);
  void Absorb(std::span<const QueueEntryPtr> entries);
  std::vector<Job*> Admit(std::span<Job> jobs);
  void Rehearse(RowWrite& write, Row stored);
  void Store(std::span<Job* const> jobs);

  const Config& config_;
  Backlog& backlog_;
  StoredRows stored_rows_;
  std::string epoch_;
  uint64_t next_offset_ = 1;
  std::optional<QueueStream> stream_;
  std::optional<Error> danger_;
  absl::flat_hash_map<std::string, Epoch> epochs_;
  std::deque<std::pair<Clock::time_point, std::string>> released_;  // When, and the entry's id.
  Arena arena_;
  absl::flat_hash_map<std::tuple<const TableSchema*, std::string_view, std::string_view>, Patch>
      rehearsed_;
  std::vector<StoredRows::Found> starts_;  // The stored row of each write that was admitted.
};

}  // namespace freshet::gateway
