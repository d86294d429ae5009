#include "redis/aside_keys.h"

#include <utility>

#include "redis/slots.h"

namespace freshet::redis {

AsideKeys::AsideKeys(std::string own_prefix, std::function<bool()> on_cluster)
    : prefix_(std::move(own_prefix)), on_cluster_(std::move(on_cluster)) {}

std::string AsideKeys::Lease(std::string_view key) const { return Name("lease:", key); }
std::string AsideKeys::Loads(std::string_view key) const { return Name("loads:", key); }

std::string AsideKeys::Unchanged(std::string_view key) const { return Name("unchanged:", key); }

std::string AsideKeys::Stale(std::string_view generation, std::string_view key) const {
  return StalePrefix(key).append(generation).append(":").append(key);
}

std::string AsideKeys::Name(std::string_view kind, std::string_view key) const {
  std::string name = Start(kind, key);
  name.append(key);
  return name;
}

std::string AsideKeys::Start(std::string_view kind, std::string_view key) const {
  const std::string_view tag = on_cluster_() ? TagOf(SlotOf(key)) : "";
  std::string name;
  name.reserve(prefix_.size() + kind.size() + tag.size() + key.size());
  name.append(prefix_).append(kind).append(tag);
  return name;
}

}  // namespace freshet::redis
