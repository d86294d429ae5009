#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "gateway/proxy/handler.h"

namespace freshet::gateway {

// A read of a mapped key's whole value that this process makes itself, as Freshet's Redis user.
struct KeyRead {
  std::string key;
  bool hash = false;                       // HGETALL, and not GET.
  std::optional<Consistency> consistency;  // As a connection's level.
  OnReply done;  // Gets RESP2, on a loop of the gateway. It must neither block nor throw.
};

// As Consistency numbers them.
inline constexpr auto kLevelNames =
    std::to_array<std::string_view>({"strong", "bounded", "eventual"});

inline std::optional<Consistency> ParseLevel(std::string_view name) {
  const auto* const found = std::ranges::find(kLevelNames, name);
  if (found == kLevelNames.end()) return std::nullopt;
  return static_cast<Consistency>(found - kLevelNames.begin());
}

}  // namespace freshet::gateway
