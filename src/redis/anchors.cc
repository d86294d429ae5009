#include "redis/anchors.h"

#include <fmt/format.h>

#include "core/text.h"

namespace freshet::redis {

std::string AnchorKey(std::string_view checkpoint_key, Slot slot) {
  return std::string(checkpoint_key).append(":node:").append(TagOf(slot));
}

std::string EncodeAnchors(const std::vector<Slot>& slots) {
  return fmt::to_string(fmt::join(slots, " "));
}

std::vector<Slot> DecodeAnchors(std::string_view field) {
  std::vector<Slot> slots;
  for (const std::string_view word : Split(field, ' ')) {
    const auto slot = ParseNumber<Slot>(word);
    if (slot && *slot < kSlots) slots.push_back(*slot);
  }
  return slots;
}

}  // namespace freshet::redis
