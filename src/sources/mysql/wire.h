#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/byte_reader.h"

// Small encodings that several parts of the protocol share. Readers throw kCorrupt.
namespace freshet::mysql {

// No server sends a larger packet, so no event or value is larger either.
inline constexpr size_t kMaxEventBytes = (size_t{1} << 30) + (size_t{1} << 20);

// `what` completes "the binary log holds ...".
[[noreturn]] void ThrowCorrupt(std::string_view what);
[[noreturn]] void ThrowLogLost(const std::string& cause);

// A length-encoded integer, and bytes that are preceded by one.
uint64_t ReadPacked(ByteReader& reader);
std::string_view ReadPackedBytes(ByteReader& reader);

// Bit 0 is the lowest of the first byte.
inline bool BitAt(std::string_view bitmap, size_t index) {
  return ((static_cast<uint8_t>(bitmap[index / 8]) >> (index % 8)) & 1) != 0;
}

inline int64_t SignExtend(uint64_t value, size_t bytes) {
  const size_t spare_bits = 64 - (8 * bytes);
  return static_cast<int64_t>(value << spare_bits) >> spare_bits;
}

void AppendLittleEndian(uint64_t value, size_t bytes, std::string& out);

// Skips whatever is not a hexadecimal digit.
std::string FromHex(std::string_view text);

// Expands what MariaDB compressed, an event's body or a column's value, into `out`.
void Inflate(std::string_view compressed, std::string& out);

// Empties a buffer, and frees it if a rare large value has made it grow.
void Recycle(std::string& buffer);

}  // namespace freshet::mysql
