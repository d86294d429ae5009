#pragma once

#include <cstddef>
#include <string>

#include "views/view.h"

namespace freshet::redis {

// Lua passes a call at most 8,000 words.
inline constexpr size_t kMostPatchedColumns = 2000;

// The argument of kPatchIfPresent for the cells of `row` that are not holes.
std::string EncodePatch(const View& view, Row row);

}  // namespace freshet::redis
