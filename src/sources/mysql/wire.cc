#include "sources/mysql/wire.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>

#include <new>

namespace freshet::mysql {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

}  // namespace

void ThrowCorrupt(std::string_view what) {
  throw Error(ErrorKind::kCorrupt, fmt::format("the binary log holds {}", what),
              "check the log with mysqlbinlog --verify-binlog-checksum; if it is sound, report "
              "this as a bug");
}

void ThrowLogLost(const std::string& cause) {
  throw Error(ErrorKind::kLogLost, cause,
              "the copy is rebuilt from the tables; to avoid that after an outage, keep binary "
              "logs for longer (binlog_expire_logs_seconds)");
}

uint64_t ReadPacked(ByteReader& reader) {
  const uint8_t first = reader.Byte();
  if (first < 251) return first;
  if (first == 252) return reader.LittleEndian(2);
  if (first == 253) return reader.LittleEndian(3);
  if (first == 254) return reader.LittleEndian(8);
  ThrowCorrupt("a malformed length");
}

std::string_view ReadPackedBytes(ByteReader& reader) { return reader.Bytes(ReadPacked(reader)); }

void AppendLittleEndian(uint64_t value, size_t bytes, std::string& out) {
  for (size_t i = 0; i < bytes; ++i) out += static_cast<char>(value >> (8 * i));
}

std::string FromHex(std::string_view text) {
  std::string bytes;
  bool high = true;
  for (const char c : text) {
    const size_t digit = kHexDigits.find(c >= 'A' && c <= 'F' ? static_cast<char>(c + 32) : c);
    if (digit == std::string_view::npos) continue;
    if (high) bytes += '\0';
    bytes.back() = static_cast<char>((static_cast<uint8_t>(bytes.back()) << 4) | digit);
    high = !high;
  }
  return bytes;
}

void Inflate(std::string_view compressed, std::string& out) {
  constexpr size_t kBestRatio = 1032;  // Of the deflate format.
  ByteReader reader(compressed);
  const uint8_t header = reader.Byte();
  const uint64_t size = reader.BigEndian(header & 7);
  if (header >> 4 != 8 || size > kMaxEventBytes || size > compressed.size() * kBestRatio) {
    ThrowCorrupt("compressed data with a malformed header");
  }
  out.resize(size);

  z_stream stream{};
  const bool has_wrapper = (header & 8) == 0;
  if (inflateInit2(&stream, has_wrapper ? MAX_WBITS : -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef*>(reader.rest().data());
  stream.avail_in = static_cast<uInt>(reader.rest().size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(size);
  const bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!whole) ThrowCorrupt("compressed data that does not expand");
}

void Recycle(std::string& buffer) {
  constexpr size_t kKeptBytes = size_t{4} << 20;
  buffer.clear();
  if (buffer.capacity() > kKeptBytes) buffer.shrink_to_fit();
}

}  // namespace freshet::mysql
