#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "config/config.h"
#include "core/source.h"
#include "gateway/reads/loader.h"
#include "pipeline/mirror.h"
#include "redis/router.h"

namespace freshet::gateway {

// Keeps one `query:` key in Redis, as a JSON array of row objects, from a thread and a SQL
// connection of its own. The key expires if it is not refreshed, so it is never old for long.
// Only the process that leads writes it. For any thread.
class QueryKey {
 public:
  static constexpr size_t kMaxResultBytes = size_t{64} << 20;

  QueryKey(const Config& config, const QueryEntry& entry, Source& source, const Mirror& mirror);

  // Posts `done` to `mailbox`, with a result no older than `refresh` that it has tried to store.
  void Load(Mailbox& mailbox, OnLoaded done);
  // Runs the query again now.
  void Renew();

 private:
  void Work(const std::stop_token& stop);
  Loaded Run();
  void Store(const Value& value);
  void Complain(const Error& error);

  const Config& config_;
  const QueryEntry& entry_;
  Source& source_;
  const Mirror& mirror_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<std::pair<Mailbox*, OnLoaded>> waiters_;
  bool renew_ = false;

  // These belong to the thread.
  std::unique_ptr<Database> database_;
  std::optional<redis::Router> redis_;
  Clock::time_point due_;
  std::string complaint_;
  std::jthread thread_;
};

}  // namespace freshet::gateway
