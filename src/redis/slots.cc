#include "redis/slots.h"

#include <array>
#include <vector>

#include "core/text.h"

namespace freshet::redis {
namespace {

// CRC-16/XMODEM of each byte.
constexpr auto kCrcTable = [] {
  std::array<uint16_t, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    unsigned crc = byte << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
    table[byte] = static_cast<uint16_t>(crc);
  }
  return table;
}();

}  // namespace

Slot SlotOf(std::string_view key) {
  if (const size_t open = key.find('{'); open != key.npos) {
    const size_t close = key.find('}', open);
    if (close != key.npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  }
  uint16_t crc = 0;
  for (const char byte : key) {
    crc = static_cast<uint16_t>((crc << 8) ^ kCrcTable[(crc >> 8) ^ static_cast<uint8_t>(byte)]);
  }
  return crc % kSlots;
}

// The least number that hashes to it.
std::string_view TagOf(Slot slot) {
  static const std::vector<std::string> tags = [] {
    std::vector<std::string> found(kSlots);
    for (size_t number = 0, missing = kSlots; missing > 0; ++number) {
      const std::string digits = std::to_string(number);
      std::string& tag = found[SlotOf(digits)];
      if (!tag.empty()) continue;
      tag = "{" + digits + "}";
      --missing;
    }
    return found;
  }();
  return tags[slot];
}

std::optional<Redirect> Redirect::Parse(std::string_view reply, const Host& from) {
  const bool ask = reply.starts_with("-ASK ");
  if (!ask && !reply.starts_with("-MOVED ")) return std::nullopt;
  const std::vector<std::string_view> words = Split(Trim(reply), ' ');
  if (words.size() != 3) return std::nullopt;
  const size_t colon = words[2].rfind(':');
  const auto slot = ParseNumber<Slot>(words[1]);
  const auto port = ParseNumber<uint16_t>(words[2].substr(colon + 1));
  if (colon == std::string_view::npos || !slot || *slot >= kSlots || !port) return std::nullopt;
  const std::string_view name = words[2].substr(0, colon);
  return Redirect{*slot, {name.empty() ? from.name : std::string(name), *port}, ask};
}

}  // namespace freshet::redis
