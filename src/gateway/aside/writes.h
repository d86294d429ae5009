#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "gateway/proxy/command.h"

// What clients ask to have stored under cache-aside keys. It all points into their commands.
namespace freshet::gateway::aside {

// One key of SET or its kin.
struct PlainWrite {
  enum class Mode : uint8_t {
    kAlways,
    kIfAbsent,
    kWritten,  // Redis runs the command itself, and a value that may be stale is removed after it.
  };

  std::string_view key;
  std::string_view value;
  Mode mode = Mode::kAlways;
  std::string_view unit;  // EX, PX, EXAT or PXAT; empty for no expiry.
  int64_t expiry = 0;
  bool allowed = true;  // False while its rule cannot keep the key true.
};

// Empty if `command` does not set strings. Options that only Redis can carry out, or refuse, give
// kWritten.
std::vector<PlainWrite> ParsePlainWrites(const Command& command);

// One key of FRESHET.FILL, FRESHET.MFILL or FRESHET.RELEASE.
struct LeasedFill {
  enum class Kind : uint8_t { kValue, kEmpty, kRelease };

  std::string_view key;
  std::string_view token;
  std::string_view lease;  // The part of the token that Redis knows.
  Kind kind = Kind::kValue;
  std::string_view value;
  std::chrono::milliseconds ttl{0};  // Zero for none.
};

// Nothing for bad syntax.
std::optional<std::vector<LeasedFill>> ParseFills(const Command& command);

}  // namespace freshet::gateway::aside
