#include "sources/mysql/field.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "sources/mysql/json_binary.h"
#include "sources/mysql/number_text.h"
#include "sources/mysql/time_text.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

using Address = std::array<uint8_t, 16>;

uint64_t StoredNumber(std::string_view stored) {
  return ByteReader(stored).LittleEndian(stored.size());
}

template <typename Integer>
char* WriteInteger(Integer value, char* out, int base = 10) {
  return std::to_chars(out, out + 20, value, base).ptr;
}

template <typename Real>
char* WriteFloat(const Field& field, Real value, char* out) {
  return WriteReal(field.unsigned_zero && value == 0 ? Real{0} : value, out);
}

// Puts back the trailing zeros that the log leaves out.
Address PadAddress(std::string_view stored) {
  Address address{};
  if (stored.size() > address.size()) ThrowCorrupt("an address or UUID of more than 16 bytes");
  std::ranges::copy(stored, address.begin());
  return address;
}

char* WriteUuid(const Address& uuid, char* out) {
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
    out = WriteInteger(uuid[i] & 15, WriteInteger(uuid[i] >> 4, out, 16), 16);
  }
  return out;
}

char* WriteInet4(const uint8_t* bytes, char* out) {
  for (size_t i = 0; i < 4; ++i) {
    if (i > 0) *out++ = '.';
    out = WriteInteger(bytes[i], out);
  }
  return out;
}

// Unlike inet_ntop, MariaDB shortens even a single group of zeros.
char* WriteInet6(const Address& address, char* out) {
  const auto group = [&](size_t i) { return (address[2 * i] << 8) | address[(2 * i) + 1]; };
  size_t gap_start = 8;
  size_t gap_size = 0;
  for (size_t i = 0, run = 0; i < 8; ++i) {
    run = group(i) == 0 ? run + 1 : 0;
    if (run <= gap_size) continue;
    gap_size = run;
    gap_start = i + 1 - run;
  }
  const bool ends_in_inet4 =
      gap_start == 0 && (gap_size == 6 || (gap_size == 5 && group(5) == 0xffff));
  for (size_t i = 0; i < 8; ++i) {
    if (i == gap_start) {
      out = std::fill_n(out, i == 0 ? 2 : 1, ':');
      i += gap_size - 1;
    } else if (i == 6 && ends_in_inet4) {
      return WriteInet4(&address[12], out);
    } else {
      out = WriteInteger(group(i), out, 16);
      if (i < 7) *out++ = ':';
    }
  }
  return out;
}

char* WriteScalar(const Field& field, std::string_view stored, char* out) {
  switch (field.type) {
    case Type::kInteger:
      return field.is_unsigned ? WriteInteger(StoredNumber(stored), out)
                               : WriteInteger(SignExtend(StoredNumber(stored), field.size), out);
    case Type::kDecimal:
      return WriteDecimal(stored, field.precision, field.scale, out);
    case Type::kFloat:
      return WriteFloat(field, std::bit_cast<float>(static_cast<uint32_t>(StoredNumber(stored))),
                        out);
    case Type::kDouble:
      return WriteFloat(field, std::bit_cast<double>(StoredNumber(stored)), out);
    case Type::kBit:
      return WriteInteger(ByteReader(stored).BigEndian(stored.size()), out);
    case Type::kYear: {
      const auto since_1900 = static_cast<uint32_t>(StoredNumber(stored));
      return WriteDigits(since_1900 == 0 ? 0 : 1900 + since_1900, field.precision, out);
    }
    case Type::kUuid:
      return WriteUuid(PadAddress(stored), out);
    case Type::kInet4:
      return WriteInet4(PadAddress(stored).data(), out);
    case Type::kInet6:
      return WriteInet6(PadAddress(stored), out);
    default:
      return WriteStoredTime(field.type, stored, field.scale, field.legacy, out);
  }
}

}  // namespace

std::string_view FieldPrinter::Print(const Field& field, std::string_view stored, Arena& arena) {
  switch (field.type) {
    case Type::kText:
    case Type::kBinary:
      return PrintString(field, stored, arena);
    case Type::kEnum: {
      // Zero is what a value that was not a member became.
      const uint64_t ordinal = StoredNumber(stored);
      if (ordinal > field.members.size()) ThrowCorrupt("an ENUM value that has no name");
      return arena.Copy(ordinal == 0 ? std::string_view() : field.members[ordinal - 1]);
    }
    case Type::kSet:
      return PrintSet(field, StoredNumber(stored), arena);
    case Type::kJson:
      scratch_.clear();
      JsonValue::Parse(stored).Print(scratch_);
      return TakeScratch(arena);
    default: {
      char* const out = arena.Reserve(kMaxScalarChars);
      return arena.Take(WriteScalar(field, stored, out) - out);
    }
  }
}

std::string_view FieldPrinter::PrintString(const Field& field, std::string_view stored,
                                           Arena& arena) {
  if (field.compressed && stored.starts_with('\0')) {
    stored.remove_prefix(1);
  } else if (field.compressed && !stored.empty()) {
    Inflate(stored, inflated_);
    stored = inflated_;
  }
  if (field.type == Type::kText) {
    stored = field.charset->ToUtf8(stored, scratch_);
    while (field.padded && stored.ends_with(' ')) stored.remove_suffix(1);
  } else if (field.padded && stored.size() < field.size) {
    scratch_.assign(stored).resize(field.size);
    stored = scratch_;
  }
  const std::string_view text = arena.Copy(stored);
  if (text.size() > UINT16_MAX) {
    Recycle(scratch_);
    Recycle(inflated_);
  }
  return text;
}

std::string_view FieldPrinter::PrintSet(const Field& field, uint64_t bits, Arena& arena) {
  scratch_.clear();
  for (size_t i = 0; bits != 0 && i < field.members.size(); ++i, bits >>= 1) {
    if ((bits & 1) == 0) continue;
    if (!scratch_.empty()) scratch_ += ',';
    scratch_ += field.members[i];
  }
  return TakeScratch(arena);
}

std::string_view FieldPrinter::TakeScratch(Arena& arena) {
  const std::string_view text = arena.Copy(scratch_);
  Recycle(scratch_);
  return text;
}

}  // namespace freshet::mysql
