#include "sinks/checkpoint.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace freshet {

std::string Stamp::Serialize() const { return fmt::format("{} {} {}", leader, epoch, sequence); }

std::optional<Stamp> Stamp::Parse(std::string_view text) {
  Stamp stamp;
  for (uint64_t* part : {&stamp.leader, &stamp.epoch, &stamp.sequence}) {
    const std::string_view digits = text.substr(0, text.find(' '));
    const auto number = ParseNumber<uint64_t>(digits);
    if (!number) return std::nullopt;
    *part = *number;
    text.remove_prefix(std::min(digits.size() + 1, text.size()));
  }
  return stamp;
}

}  // namespace freshet
