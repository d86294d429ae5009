#include "redis/aside_keys.h"

#include <utility>

namespace freshet::redis {

AsideKeys::AsideKeys(std::string own_prefix) : prefix_(std::move(own_prefix)) {}

std::string AsideKeys::Lease(std::string_view key) const { return Name("lease:", key); }
std::string AsideKeys::Loads(std::string_view key) const { return Name("loads:", key); }
std::string AsideKeys::Unchanged(std::string_view key) const { return Name("unchanged:", key); }

std::string AsideKeys::Stale(std::string_view generation, std::string_view key) const {
  return StalePrefix().append(generation).append(":").append(key);
}

std::string AsideKeys::Name(std::string_view kind, std::string_view key) const {
  std::string name;
  name.reserve(prefix_.size() + kind.size() + key.size());
  name.append(prefix_).append(kind).append(key);
  return name;
}

}  // namespace freshet::redis
