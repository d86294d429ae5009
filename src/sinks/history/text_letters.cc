#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/text.h"
#include "sinks/history/text.h"

namespace freshet::history {
namespace {

// Takes one character from `text`. Nothing, and one byte, if it does not start with UTF-8.
std::optional<uint32_t> TakeCharacter(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  text.remove_prefix(1);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size == 0) return lead;
  if (size == 1 || size > 4 || text.size() < size - 1) return std::nullopt;
  uint32_t code = lead & (0x7FU >> size);
  for (const char c : text.substr(0, size - 1)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >> 6U != 2) return std::nullopt;
    code = (code << 6U) | (byte & 0x3FU);
  }
  constexpr std::array<uint32_t, 3> kLeast{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  if (code < kLeast.at(size - 2) || code > 0x10FFFF || surrogate) return std::nullopt;
  text.remove_prefix(size - 1);
  return code;
}

bool Steers(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x61C || code == 0x200E ||
         code == 0x200F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

void MakeKeyText(std::string& key) {
  bool plain = !key.empty() && !key.starts_with("\\x");
  for (std::string_view rest = key; plain && !rest.empty();) {
    plain = TakeCharacter(rest).value_or(0) != 0;
  }
  if (!plain) key = "\\x" + Hex(key);
}

std::string TerminalSafe(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto* const plain_end =
        std::ranges::find_if(text, [](char c) { return c < ' ' || c > '~'; });
    out.append(text.begin(), plain_end);
    text = {plain_end, text.end()};
    if (text.empty()) break;
    const auto code = TakeCharacter(text);
    if (code && !Steers(*code)) {
      out.append(plain_end, text.begin());
    } else {
      out += fmt::format("\\u{:04x}", code.value_or(0xFFFD));
    }
  }
  return out;
}

}  // namespace freshet::history
