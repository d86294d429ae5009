#pragma once

#include <string>
#include <vector>

#include "redis/router.h"
#include "sinks/redis/names.h"

namespace freshet::redis {

// Sink::ScanKeys(). On a Cluster it misses no key that moves meanwhile, at the price of starting
// again if any slot does.
std::vector<std::string> ScanPrefix(Router& router, const Names& names, const std::string& prefix,
                                    std::string& cursor);

}  // namespace freshet::redis
