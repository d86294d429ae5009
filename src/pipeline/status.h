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

struct VerifyReport {
  uint64_t rows = 0;
  uint64_t missing = 0;
  uint64_t extra = 0;
  uint64_t different = 0;
  std::vector<std::string> examples;  // Such as "missing user:7"; the first few of each kind.

  uint64_t drift() const { return missing + extra + different; }
};

struct LastVerify {
  VerifyReport report;
  int64_t time_us = 0;
  bool repaired = false;
};

// Counts are this process's, but for `rejected`.
struct PipelineStatus {
  std::string state = "starting";  // Or backfilling, streaming, paused, stalled, standby, stopped.
  std::string position;
  // The time that the last barrier took, or that the oldest open one has taken so far.
  std::optional<uint64_t> lag_ms;
  std::optional<uint64_t> retained_log_bytes;
  uint64_t changes = 0;  // Read from the log.
  std::optional<Error> error;
  std::vector<TableStatus> tables;
  bool bypassed = false;
  std::string sink;
  uint64_t rejected = 0;
  uint64_t gaps = 0;  // Places where a feed lacks events.
  std::string last_gap;
  std::optional<LastVerify> last_verify;

  bool healthy() const { return state != "stalled" && state != "stopped" && state != "starting"; }
};

}  // namespace freshet
