#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/source.h"
#include "views/plan.h"

// What the command line asks of the write side. Each call makes its own connections.
namespace freshet::gateway {

// What could make Redis lose the queue. Nothing unless an entry writes behind.
std::vector<Error> CheckQueue(const Config& config);

// The grants that the entries with `write` lack.
std::vector<Error> CheckWriteGrants(const Config& config, const Plan& plan, Source& source);

// Applies what is left of the queue, with no Freshet running. Throws if rejected writes remain.
void DrainQueue(const Config& config, Source& source);

// Write-behind's tables, a line for each; removed too if `remove`.
std::vector<std::string> InstalledJournal(const Config& config, Source& source, bool remove);

}  // namespace freshet::gateway
