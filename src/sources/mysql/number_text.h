#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Numbers as the server prints them. Each Write function needs kMaxScalarChars at `out`, and
// returns the end of what it wrote.
namespace freshet::mysql {

inline constexpr size_t kMaxScalarChars = 96;

// Exactly `width` digits.
inline char* WriteDigits(uint32_t value, size_t width, char* out) {
  for (size_t i = width; i-- > 0; value /= 10) out[i] = static_cast<char>('0' + (value % 10));
  return out + width;
}

inline std::string_view WithoutZerofill(std::string_view text) {
  while (text.size() > 1 && text[0] == '0' && text[1] != '.') text.remove_prefix(1);
  return text;
}

uint32_t PowerOfTen(size_t exponent);  // Up to 9.

// The size of a stored DECIMAL. Throws kCorrupt if there is no such type.
size_t DecimalBytes(size_t precision, size_t scale);
char* WriteDecimal(std::string_view stored, size_t precision, size_t scale, char* out);

// The fewest digits that read back as the same value, laid out as the server lays out a DOUBLE.
char* WriteReal(float value, char* out);
char* WriteReal(double value, char* out);

}  // namespace freshet::mysql
