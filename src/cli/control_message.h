#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/status.h"
#include "redis/bus.h"

namespace freshet::cli {

// What a running process answers to a command.
struct Answer {
  enum class Outcome : uint8_t { kPending, kDone, kRefused };

  Outcome outcome = Outcome::kPending;
  PipelineStatus status;  // When refused, its error says why.
  VerifyReport report;

  redis::Words Encode() const;
  static std::optional<Answer> Decode(const redis::Words& words);
};

}  // namespace freshet::cli
