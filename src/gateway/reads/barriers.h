#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "gateway/proxy/handler.h"
#include "pipeline/mirror.h"

namespace freshet::gateway {

// Mirror::Sync for one loop: with a deadline, with the answer on the loop, and with one call for
// all who ask in a turn.
class Barriers {
 public:
  Barriers(Worker& worker, Mirror& mirror) : worker_(worker), mirror_(mirror) {}

  // `done` is never called from within. It gets false once `patience` has run out, or at once if
  // the pipeline is not running.
  void Await(SyncDepth depth, Clock::duration patience, std::function<void(bool)> done);
  // The same, but waits for a pipeline that is not running to start.
  void AwaitUntil(SyncDepth depth, Clock::time_point deadline, std::function<void(bool)> done);

  void EndTurn();

 private:
  struct Batch {
    SyncDepth depth;
    Clock::duration patience;
    Clock::time_point deadline;
    std::vector<std::function<void(bool)>> waiters;
  };

  void Complete(uint64_t id, bool passed);
  void WatchDeadlines();

  Worker& worker_;
  Mirror& mirror_;
  std::vector<Batch> gathering_;
  std::map<uint64_t, Batch> waiting_;
  uint64_t next_id_ = 0;
  bool watching_ = false;
};

}  // namespace freshet::gateway
