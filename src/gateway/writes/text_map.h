#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <string>
#include <string_view>

namespace freshet::gateway {

// Abseil's own hash for strings takes its own string_view, which need not be the standard one.
struct TextHash {
  using is_transparent = void;

  size_t operator()(std::string_view text) const { return absl::Hash<std::string_view>()(text); }
};

template <typename Value>
using TextMap = absl::flat_hash_map<std::string, Value, TextHash, std::equal_to<>>;

}  // namespace freshet::gateway
