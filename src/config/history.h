#pragma once

#include <chrono>

namespace freshet {

// What `history` says besides its tables and backfill. docs/history.md describes it.
struct HistoryConfig {
  std::chrono::milliseconds keep{0};  // Zero for ever.
};

}  // namespace freshet
