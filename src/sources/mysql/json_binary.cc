#include "sources/mysql/json_binary.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "core/text.h"
#include "sources/mysql/number_text.h"
#include "sources/mysql/time_text.h"
#include "sources/mysql/type_code.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

constexpr uint8_t kSmallObjectTag = 0;
constexpr uint8_t kLargeObjectTag = 1;
constexpr uint8_t kSmallArrayTag = 2;
constexpr uint8_t kLargeArrayTag = 3;
constexpr uint8_t kLiteralTag = 4;
constexpr uint8_t kInt16Tag = 5;  // Then unsigned, and the same pair for 32 and 64 bits.
constexpr uint8_t kUint64Tag = 10;
constexpr uint8_t kDoubleTag = 11;
constexpr uint8_t kStringTag = 12;
constexpr uint8_t kOpaqueTag = 15;

using ScalarText = std::array<char, kMaxScalarChars>;

[[noreturn]] void ThrowBadJson() { ThrowCorrupt("a malformed JSON document"); }

bool IsIntegerTag(uint8_t tag) { return tag >= kInt16Tag && tag <= kUint64Tag; }
size_t IntegerTagBytes(uint8_t tag) { return size_t{2} << ((tag - kInt16Tag) / 2); }

// A width that is known when this is compiled is one load, and any other a call of memcpy.
uint64_t ReadOffset(ByteReader& reader, size_t width) {
  return width == 2 ? reader.LittleEndian(2) : reader.LittleEndian(4);
}

uint64_t OffsetAt(std::string_view bytes, size_t width) {
  ByteReader reader(bytes);
  return ReadOffset(reader, width);
}

// Bytes after a length that is written seven bits at a time.
std::string_view ReadJsonBytes(ByteReader& reader) {
  uint64_t size = 0;
  for (size_t shift = 0; shift < 35; shift += 7) {
    const uint8_t byte = reader.Byte();
    size |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return reader.Bytes(size);
  }
  ThrowBadJson();
}

// In lines of 76 characters, as the server writes it.
void AppendBase64Lines(std::string_view bytes, std::string& out) {
  constexpr std::string_view kAlphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr size_t kBytesPerLine = 57;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    if (at > 0 && at % kBytesPerLine == 0) out += "\\n";
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    const uint64_t group = ByteReader(bytes.substr(at)).BigEndian(count) << (8 * (3 - count));
    for (size_t i = 0; i < 4; ++i) out += i > count ? '=' : kAlphabet[(group >> (18 - 6 * i)) & 63];
  }
}

void AppendOpaqueTime(Type type, ByteReader reader, std::string& out) {
  ScalarText text;
  out += '"';
  out.append(text.data(),
             WritePackedTime(type, static_cast<int64_t>(reader.LittleEndian(8)), text.data()));
  out += '"';
}

void AppendOpaqueDecimal(ByteReader reader, std::string& out) {
  const uint8_t precision = reader.Byte();
  const uint8_t scale = reader.Byte();
  const std::string_view stored = reader.Bytes(DecimalBytes(precision, scale));
  ScalarText text;
  out.append(text.data(), WriteDecimal(stored, precision, scale, text.data()));
}

// A value of an SQL type that JSON lacks.
void AppendOpaque(ByteReader reader, std::string& out) {
  const uint8_t code = reader.Byte();
  const std::string_view bytes = ReadJsonBytes(reader);
  switch (static_cast<TypeCode>(code)) {
    case TypeCode::kDecimal:
      AppendOpaqueDecimal(ByteReader(bytes), out);
      break;
    case TypeCode::kDate:
      AppendOpaqueTime(Type::kDate, ByteReader(bytes), out);
      break;
    case TypeCode::kTime:
      AppendOpaqueTime(Type::kTime, ByteReader(bytes), out);
      break;
    case TypeCode::kDateTime:
    case TypeCode::kTimestamp:
      AppendOpaqueTime(Type::kDateTime, ByteReader(bytes), out);
      break;
    default:
      out.append("\"base64:type").append(std::to_string(code)).append(":");
      AppendBase64Lines(bytes, out);
      out += '"';
  }
}

void AppendSpaced(char mark, std::string& out) {
  out.push_back(mark);
  out.push_back(' ');
}

void AppendJsonDouble(double value, std::string& out) {
  ScalarText text;
  const std::string_view number(text.data(), WriteReal(value, text.data()));
  out += number;
  if (number.find_first_of(".e") == std::string_view::npos) out += ".0";
}

void AppendJsonInteger(uint8_t tag, ByteReader reader, std::string& out) {
  const size_t bytes = IntegerTagBytes(tag);
  const uint64_t value = reader.LittleEndian(bytes);
  const bool is_signed = (tag - kInt16Tag) % 2 == 0;
  ScalarText text;
  char* const limit = text.data() + text.size();
  out.append(text.data(), is_signed
                              ? std::to_chars(text.data(), limit, SignExtend(value, bytes)).ptr
                              : std::to_chars(text.data(), limit, value).ptr);
}

}  // namespace

JsonValue JsonValue::Parse(std::string_view document) {
  if (document.empty()) return {kLiteralTag, std::string_view("\0", 1)};
  return {static_cast<uint8_t>(document[0]), document.substr(1)};
}

JsonValue::JsonValue(uint8_t tag, std::string_view bytes) : tag_(tag), bytes_(bytes) {
  if (!is_object() && !is_array()) return;
  const uint64_t stated_bytes = OffsetAt(From(offset_bytes()), offset_bytes());
  bytes_ = ByteReader(bytes).Bytes(stated_bytes);
  if (size() > bytes_.size() / (1 + offset_bytes())) ThrowBadJson();
}

bool JsonValue::is_object() const { return tag_ == kSmallObjectTag || tag_ == kLargeObjectTag; }
bool JsonValue::is_array() const { return tag_ == kSmallArrayTag || tag_ == kLargeArrayTag; }

size_t JsonValue::offset_bytes() const {
  return tag_ == kLargeObjectTag || tag_ == kLargeArrayTag ? 4 : 2;
}

std::string_view JsonValue::From(size_t offset) const {
  if (offset > bytes_.size()) ThrowBadJson();
  return bytes_.substr(offset);
}

size_t JsonValue::size() const { return OffsetAt(bytes_, offset_bytes()); }

// A container is a count, a size, an entry for each key, an entry for each value, then the data.
std::string_view JsonValue::KeyAt(size_t index) const {
  const size_t width = offset_bytes();
  ByteReader entry(From((2 * width) + (index * (width + 2))));
  ByteReader key(From(ReadOffset(entry, width)));
  return key.Bytes(entry.LittleEndian(2));
}

JsonValue JsonValue::At(size_t index) const {
  const size_t width = offset_bytes();
  const size_t key_entries = is_object() ? size() * (width + 2) : 0;
  ByteReader entry(From((2 * width) + key_entries + (index * (1 + width))));
  const uint8_t tag = entry.Byte();
  const bool inlined = tag == kLiteralTag || (IsIntegerTag(tag) && IntegerTagBytes(tag) <= width);
  return {tag, inlined ? entry.Bytes(width) : From(ReadOffset(entry, width))};
}

void JsonValue::Print(std::string& out) const {
  // No sound document grows this much. One whose entries overlap could grow without bound.
  constexpr size_t kMaxGrowth = 16;
  Print(0, out.size() + (kMaxGrowth * bytes_.size()) + kMaxScalarChars, out);
}

// Flattened, since calls to append a character took a third of its time.
// NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxJsonDepth
[[gnu::flatten]] void JsonValue::Print(size_t depth, size_t max_size, std::string& out) const {
  if (depth > kMaxJsonDepth || out.size() > max_size) ThrowBadJson();
  if (!is_object() && !is_array()) {
    PrintScalar(out);
    return;
  }
  out += is_object() ? '{' : '[';
  for (size_t i = 0, count = size(); i < count; ++i) {
    if (i > 0) AppendSpaced(',', out);
    if (is_object()) {
      AppendJsonString(KeyAt(i), out);
      AppendSpaced(':', out);
    }
    At(i).Print(depth + 1, max_size, out);
  }
  out += is_object() ? '}' : ']';
}

void JsonValue::PrintScalar(std::string& out) const {
  static constexpr std::array<std::string_view, 3> kLiterals{"null", "true", "false"};
  ByteReader reader(bytes_);
  if (tag_ == kStringTag) {
    AppendJsonString(ReadJsonBytes(reader), out);
  } else if (IsIntegerTag(tag_)) {
    AppendJsonInteger(tag_, reader, out);
  } else if (tag_ == kDoubleTag) {
    AppendJsonDouble(std::bit_cast<double>(reader.LittleEndian(8)), out);
  } else if (tag_ == kOpaqueTag) {
    AppendOpaque(reader, out);
  } else {
    const uint8_t literal = reader.Byte();
    if (tag_ != kLiteralTag || literal >= kLiterals.size()) ThrowBadJson();
    out += kLiterals[literal];
  }
}

void AppendJsonString(std::string_view text, std::string& out) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out += '"';
  size_t plain_from = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (static_cast<uint8_t>(c) >= 0x20 && c != '"' && c != '\\') continue;
    out.append(text.substr(plain_from, i - plain_from)).append("\\");
    plain_from = i + 1;
    if (const size_t at = kEscaped.find(c); at != std::string_view::npos) {
      out += kLetters[at];
    } else {
      out.append("u00").append(Hex(text.substr(i, 1)));
    }
  }
  out.append(text.substr(plain_from)).push_back('"');
}

}  // namespace freshet::mysql
