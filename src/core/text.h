#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace freshet {

// The number that the whole of `text` spells, if it spells one that fits.
template <typename T>
[[gnu::always_inline]] inline std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

// No parts for empty text.
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string Join(std::span<const std::string> parts, std::string_view separator);
std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);  // ASCII letters only.

// The candidate that is fewest edits from `name`, ignoring case. Empty if there are none.
std::string Nearest(std::string_view name, std::span<const std::string> candidates);

// `bytes` with all but printable ASCII written as \xNN, for a terminal or a log.
std::string Printable(std::string_view bytes);

// Both in lower case.
std::string Hex(std::string_view bytes);
std::string Sha256Hex(std::string_view bytes);

// A hash that is the same in every process and release.
uint64_t Hash(std::string_view bytes);
std::string HashHex(std::string_view bytes);

// Random hexadecimal digits.
inline constexpr size_t kRandomTokenBytes = 16;
std::string RandomToken();

// The file's bytes without a UTF-8 byte order mark. Throws kConfig.
std::string ReadFile(const std::string& path);

}  // namespace freshet
