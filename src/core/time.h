#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace freshet {

using Clock = std::chrono::steady_clock;

// Microseconds since 1970, by the wall clock.
int64_t NowUs();

// The same for canonical text: YYYY-MM-DD, then perhaps HH:MM:SS and a fraction, +00 and BC.
// Nothing for other text, such as a zero date or `infinity`.
std::optional<int64_t> ParseInstantUs(std::string_view text);

}  // namespace freshet
