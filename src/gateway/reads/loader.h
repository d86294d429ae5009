#pragma once

#include <absl/container/flat_hash_map.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/source.h"
#include "gateway/proxy/mailbox.h"
#include "gateway/reads/counters.h"
#include "gateway/reads/offers.h"
#include "gateway/reads/value_cache.h"
#include "pipeline/mirror.h"

namespace freshet::gateway {

// What came of looking for a key's value.
struct Loaded {
  ValuePtr value;         // Null on failure.
  uint64_t sequence = 0;  // What it is good as of.
  std::string error;      // An error reply.
  bool schema_changed = false;

  static Loaded Failure(const Error& error);
};

using OnLoaded = std::function<void(const Loaded&)>;

// Runs `use` on `database`, connecting first if need be, and once more on a new connection if one
// that had been idle turns out to be dead.
void WithDatabase(Source& source, std::unique_ptr<Database>& database,
                  const std::function<void(Database&)>& use);

// Reads rows by mapped key on a few SQL connections, which caps the load on the database. Wishes
// for one key share a query, and those for different keys of a view are batched. For any thread.
class Loader {
 public:
  static constexpr size_t kConnections = 4;
  static constexpr size_t kMaxWaitingKeys = 200'000;

  struct Wish {
    std::shared_ptr<const Plan> plan;
    uint32_t view = 0;
    std::string key;
    // A result as of this sequence or a later one will do. By default none will, and the query must
    // begin after the wish.
    uint64_t good_from = UINT64_MAX;
    uint32_t evictions = 0;
    bool store = false;       // Offer the row to the pipeline.
    bool must_store = false;  // Even if it was offered a moment ago.
    OnLoaded done;
  };

  Loader(Source& source, Mirror& mirror, Counters& counters);

  // Empties `wishes`. Each `done` is posted to `mailbox`, which must outlive the loader.
  void Submit(Mailbox& mailbox, std::vector<Wish>& wishes);

 private:
  struct Waiter {
    Mailbox* mailbox = nullptr;
    OnLoaded done;
  };

  struct Job {
    std::string key;
    uint32_t evictions = 0;
    std::vector<Waiter> waiters;
    ValuePtr value = Value::Absent();
  };

  // One query. It takes more keys until it has started.
  struct Query {
    std::shared_ptr<const Plan> plan;
    uint32_t view = 0;
    Clock::time_point queued_at;
    bool store = false;
    bool urgent = false;             // A request is waiting for its rows to be in Redis.
    std::optional<uint64_t> ticket;  // Set when it starts.
    std::vector<Job> jobs;
    std::optional<Loaded> failure;
  };

  struct Place {
    Query* query = nullptr;
    size_t job = 0;
  };

  std::optional<Loaded> Recall(const Wish& wish);
  bool Join(Wish& wish, Mailbox& mailbox);
  void Enqueue(Wish& wish, Mailbox& mailbox);
  void Work(const std::stop_token& stop);
  void Run(Query& query, std::unique_ptr<Database>& database);
  void Remember(const Query& query, const Job& job, Clock::time_point now);
  void Deliver(const std::shared_ptr<Query>& query);

  Source& source_;
  Mirror& mirror_;
  Counters& counters_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::shared_ptr<const Plan> plan_;  // That which the caches and `open_` belong to.
  std::deque<std::shared_ptr<Query>> queue_;
  absl::flat_hash_map<uint32_t, Query*> open_;      // By view: the query that takes new keys.
  absl::flat_hash_map<std::string, Place> places_;  // By key: its latest unfinished job.
  size_t waiting_keys_ = 0;
  size_t running_ = 0;  // Threads.
  size_t gathering_ = 0;
  ValueCache absences_;
  // Rows on their way to Redis, for the misses that come before they get there.
  ValueCache recent_;
  Offers offers_;
  std::vector<std::jthread> threads_;
};

}  // namespace freshet::gateway
