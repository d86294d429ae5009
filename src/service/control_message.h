#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/exchange.h"
#include "redis/bus.h"

namespace freshet {

// What a running process answers to a command.
struct Answer {
  enum class Outcome : uint8_t { kPending, kDone, kRefused };

  Outcome outcome = Outcome::kPending;
  PipelineStatus status;  // When refused, its error says why.
  VerifyReport report;
  bool leading = false;

  redis::Words Encode() const;
  static std::optional<Answer> Decode(const redis::Words& words);
};

std::string EncodeBackfill(const BackfillRequest& request);
BackfillRequest DecodeBackfill(const std::string& argument);

}  // namespace freshet
