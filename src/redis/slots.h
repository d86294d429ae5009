#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/endpoint.h"

// How Redis Cluster places keys.
namespace freshet::redis {

using Slot = uint16_t;
inline constexpr size_t kSlots = 16384;

Slot SlotOf(std::string_view key);

// A hash tag, with its braces, that puts a key into `slot`. Stored keys hold these.
std::string_view TagOf(Slot slot);

// A MOVED or an ASK.
struct Redirect {
  Slot slot = 0;
  Host host;
  bool ask = false;

  // Nothing for any other reply. `from` sent it, and is meant if it names no host.
  static std::optional<Redirect> Parse(std::string_view reply, const Host& from);
};

inline constexpr std::string_view kAsking = "*1\r\n$6\r\nASKING\r\n";

}  // namespace freshet::redis
