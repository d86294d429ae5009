#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/error.h"

namespace freshet {

// Takes fields off the front of bytes that came from a peer. Reading past the end throws kCorrupt.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  // Decoders call these for every field, nearly always with a constant size.
  [[gnu::always_inline]] std::string_view Bytes(size_t size) {
    if (size > rest_.size()) ThrowShort();
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  uint8_t Byte() { return static_cast<uint8_t>(Bytes(1)[0]); }

  // Unsigned numbers of up to 8 bytes.
  [[gnu::always_inline]] uint64_t LittleEndian(size_t size) {
    if (size == 0) return 0;
    const std::string_view bytes = Bytes(size);
    uint64_t value = 0;
    static_assert(std::endian::native == std::endian::little);
    std::memcpy(&value, bytes.data(), std::min(size, sizeof value));
    return value;
  }

  uint64_t BigEndian(size_t size) {
    uint64_t value = 0;
    for (const char byte : Bytes(size)) value = (value << 8) | static_cast<uint8_t>(byte);
    return value;
  }

  // Text up to a zero byte, which is taken too.
  std::string_view Terminated() {
    const std::string_view text = Bytes(rest_.find('\0'));
    rest_.remove_prefix(1);
    return text;
  }

 private:
  [[noreturn, gnu::noinline]] static void ThrowShort() {
    throw Error(ErrorKind::kCorrupt, "a message from the database ends in the middle of a field",
                "check the database's log for damage; if it is sound, report this as a bug");
  }

  std::string_view rest_;
};

}  // namespace freshet
