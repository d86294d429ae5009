#pragma once

#include <string>
#include <vector>

#include "redis/router.h"

namespace freshet::redis {

// What the primaries of a Cluster say of themselves, which unlike their gossip is never behind.
struct Census {
  std::vector<Host> primaries;
  std::vector<Host> importers;  // Those that a slot is on its way to.
  // The same for two censuses if the slots are grouped and moving alike, whoever serves them.
  std::string grouping;
  bool migrating = false;
  std::vector<std::string> runs;  // Each primary's run_id, sorted.
};

// `probe_key` is a key that does not exist, and may be read with any hash tag after it.
Census TakeCensus(Router& router, const std::string& probe_key);

}  // namespace freshet::redis
