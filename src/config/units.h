#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace freshet {

// A number and a unit, such as 250ms, 1.5h or 256MB, in any letter case. Both throw kConfig.
std::chrono::milliseconds ParseDuration(std::string_view text);
uint64_t ParseSize(std::string_view text);

}  // namespace freshet
