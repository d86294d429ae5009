#pragma once

#include <set>
#include <string>
#include <vector>

#include "relay/lanes.h"

namespace freshet::relay {

// `freshet wait`: all partitions, this process's or not, have passed where they ended at a moment.
// Its destruction answers those who asked.
class Barrier {
 public:
  Barrier(std::vector<SyncRequest> askers, Offsets ends)
      : askers_(std::move(askers)), ends_(std::move(ends)) {}
  ~Barrier();
  Barrier(const Barrier&) = delete;
  Barrier& operator=(const Barrier&) = delete;

  // A topic that has been made anew would never get as far as the old one was.
  void Lower(const Offsets& ends);

  // Looks less often as it grows older.
  bool Passed(Lanes& lanes);

 private:
  bool Passed(Lanes& lanes, Steward& steward);

  std::vector<SyncRequest> askers_;
  Offsets ends_;
  std::set<std::string> done_;  // Topics.
  bool passed_ = false;
  Clock::time_point opened_at_ = Clock::now();
  Clock::time_point not_before_;
};

}  // namespace freshet::relay
