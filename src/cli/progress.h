#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "pipeline/status.h"

namespace freshet::cli {

// A bar with the rate and the time left, on one line of standard error if that is a terminal.
class ProgressBar {
 public:
  ~ProgressBar() { Clear(); }

  // `total` is an estimate, and may be too low.
  void Show(const std::string& label, uint64_t done, uint64_t total);
  // Shows the backfills in `status`, or nothing if there are none.
  void Show(const PipelineStatus& status);
  void Show(const std::vector<PipelineStatus>& pipelines);
  void Clear();

 private:
  std::chrono::steady_clock::time_point started_;
  std::chrono::steady_clock::time_point drawn_;
  uint64_t first_done_ = 0;
  uint64_t last_done_ = 0;
  bool shown_ = false;
};

// 1234567 as 1,234,567.
std::string Grouped(uint64_t number);

// A database's estimate, which is 0 until it has analysed the table.
std::string AboutRows(uint64_t estimate);

}  // namespace freshet::cli
