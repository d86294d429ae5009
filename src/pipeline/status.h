#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"

namespace freshet {

struct TableStatus {
  std::string table;
  std::string state;  // ready, copying, sweeping or missing.
  uint64_t rows_copied = 0;
  uint64_t rows_estimated = 0;
  uint64_t rebuilds = 0;  // Passes over the table that this process has begun.
};

struct PipelineStatus {
  std::string state = "starting";  // Or backfilling, streaming, stalled, standby, stopped.
  std::string position;
  // The time that the last barrier took, or that the oldest open one has taken so far.
  std::optional<uint64_t> lag_ms;
  std::optional<uint64_t> retained_log_bytes;
  uint64_t changes = 0;  // Read from the log by this process.
  std::optional<Error> error;
  std::vector<TableStatus> tables;
  bool bypassed = false;

  bool healthy() const { return state != "stalled" && state != "stopped" && state != "starting"; }
};

struct VerifyReport {
  uint64_t rows = 0;
  uint64_t missing = 0;
  uint64_t extra = 0;
  uint64_t different = 0;
  std::vector<std::string> examples;  // Such as "missing user:7"; the first few of each kind.

  uint64_t drift() const { return missing + extra + different; }
};

}  // namespace freshet
