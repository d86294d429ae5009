#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "gateway/writes/backlog.h"
#include "gateway/writes/replayer.h"
#include "pipeline/mirror.h"

namespace freshet::gateway {

// The thread that commits the backlog, and keeps trying while the database is away. Every process
// runs one, and none need be elected: the journal lets only the first apply each write.
class Flusher {
 public:
  // Gets the oldest few rejected writes, or why they cannot be read.
  using OnRejections = std::function<void(std::vector<Rejection>, std::optional<Error>)>;

  // `on_progress` is called after each attempt. The other arguments must outlive it.
  Flusher(const Config& config, Source& source, Mirror& mirror, Backlog& backlog,
          std::function<void()> on_progress);

  // For any thread. `done` runs on the flusher's.
  void ListRejections(OnRejections done);

 private:
  void Work(const std::stop_token& stop);
  void Commit(std::span<const Backlog::Item> items);
  void AnswerListings();

  Mirror& mirror_;
  Backlog& backlog_;
  std::function<void()> on_progress_;
  Replayer replayer_;
  std::shared_ptr<const Plan> plan_;  // When it changes, so has the catalog.
  std::mutex mutex_;
  std::vector<OnRejections> listings_;
  std::jthread thread_;
};

}  // namespace freshet::gateway
