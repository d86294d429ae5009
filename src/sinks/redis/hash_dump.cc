#include "sinks/redis/hash_dump.h"

#include <isa-l/crc64.h>

#include <algorithm>
#include <bit>

#include "core/text.h"

// A dump is a type byte, the value, a format version and a CRC-64. A plain hash is a count, then
// strings. A packed hash is one string, a "listpack": its size, its count, the entries and an end
// byte. An entry is a head, its text, and its own length so that it can be walked backwards.
namespace freshet::redis {
namespace {

constexpr char kPlainHash = 4;
constexpr char kPackedHash = 16;
constexpr uint16_t kDumpVersion = 10;  // Redis 7.0's. Later servers and Valkey read it too.
constexpr size_t kMostPackedText = 4095;
constexpr size_t kLengthBytes = 5;
constexpr size_t kListHeadBytes = 6;
constexpr size_t kMostFixedBytes = 32;

char* PutLittleEndian(char* out, uint64_t value, size_t size) {
  for (size_t i = 0; i < size; ++i) *out++ = static_cast<char>(value >> (8 * i));
  return out;
}

char* PutLength(char* out, size_t length) {
  *out++ = static_cast<char>(0x80);  // 32 big-endian bits follow.
  for (int shift = 24; shift >= 0; shift -= 8) *out++ = static_cast<char>(length >> shift);
  return out;
}

char* EndEntry(const char* start, char* out) {
  const auto length = static_cast<size_t>(out - start);
  if (length > 127) *out++ = static_cast<char>(length >> 7);
  *out++ = static_cast<char>(length > 127 ? length | 128 : length);
  return out;
}

char* PutText(char* out, std::string_view text) {
  const char* const start = out;
  if (text.size() < 64) {
    *out++ = static_cast<char>(0x80 | text.size());
  } else {
    *out++ = static_cast<char>(0xE0 | (text.size() >> 8));
    *out++ = static_cast<char>(text.size());
  }
  return EndEntry(start, out + text.copy(out, text.size()));
}

// As Redis itself would store it, so that the mirror takes no more memory than HSET's would.
char* PutInteger(char* out, int64_t number) {
  const char* const start = out;
  const auto bits = static_cast<uint64_t>(number);
  const auto width = static_cast<size_t>(std::bit_width(number < 0 ? ~bits : bits)) + 1;
  if (number >= 0 && number < 128) {
    *out++ = static_cast<char>(number);
  } else if (width <= 13) {
    *out++ = static_cast<char>(0xC0 | ((bits >> 8) & 0x1F));
    *out++ = static_cast<char>(bits);
  } else {
    const size_t size = width > 32 ? 8 : (width + 7) / 8;
    *out++ = static_cast<char>(size == 8 ? 0xF4 : 0xEF + size);
    out = PutLittleEndian(out, bits, size);
  }
  return EndEntry(start, out);
}

char* PutPacked(char* out, const TableSchema& table, std::span<const uint32_t> columns, Row row,
                size_t fields) {
  char* const list = out + kLengthBytes;
  char* end = list + kListHeadBytes;
  for (const uint32_t id : columns) {
    if (!row[id].has_value()) continue;
    const Column& column = table.columns[id];
    end = PutText(end, column.name);
    const auto number =
        column.kind == ValueKind::kInteger ? ParseNumber<int64_t>(row[id].text()) : std::nullopt;
    end = number ? PutInteger(end, *number) : PutText(end, row[id].text());
  }
  *end++ = static_cast<char>(0xFF);
  const auto size = static_cast<size_t>(end - list);
  PutLittleEndian(PutLittleEndian(PutLength(out, size), size, 4), 2 * fields, 2);
  return end;
}

char* PutPlain(char* out, const TableSchema& table, std::span<const uint32_t> columns, Row row,
               size_t fields) {
  out = PutLength(out, fields);
  for (const uint32_t id : columns) {
    if (!row[id].has_value()) continue;
    for (const std::string_view text : {std::string_view(table.columns[id].name), row[id].text()}) {
      out = PutLength(out, text.size());
      out += text.copy(out, text.size());
    }
  }
  return out;
}

}  // namespace

std::string_view HashDump::Encode(const TableSchema& table, std::span<const uint32_t> columns,
                                  Row row) {
  size_t most = kMostFixedBytes;
  size_t fields = 0;
  size_t longest = 0;
  for (const uint32_t id : columns) {
    most += table.columns[id].name.size() + row[id].text().size() + (2 * kLengthBytes);
    fields += row[id].has_value() ? 1 : 0;
    longest = std::max(longest, row[id].text().size());
  }
  if (buffer_.size() < most || buffer_.size() > most + (size_t{1} << 20)) {
    std::string(most, '\0').swap(buffer_);
  }

  const bool packed = longest <= kMostPackedText;
  buffer_[0] = packed ? kPackedHash : kPlainHash;
  char* out = (packed ? PutPacked : PutPlain)(&buffer_[1], table, columns, row, fields);
  out = PutLittleEndian(out, kDumpVersion, 2);
  const auto size = static_cast<size_t>(out - buffer_.data());
  // ISA-L inverts the CRC on the way in and out, and Redis does not.
  const auto* bytes = reinterpret_cast<const unsigned char*>(buffer_.data());
  PutLittleEndian(out, ~crc64_jones_refl(~uint64_t{0}, bytes, size), 8);
  return {buffer_.data(), size + 8};
}

}  // namespace freshet::redis
