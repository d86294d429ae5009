#include "sources/mysql/time_text.h"

#include <array>
#include <chrono>

#include "sources/mysql/number_text.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

struct Moment {
  bool negative = false;
  uint32_t year = 0;
  uint32_t month = 0;
  uint32_t day = 0;
  uint32_t hour = 0;
  uint32_t minute = 0;
  uint32_t second = 0;
  uint32_t microsecond = 0;
};

// Takes the lowest digit, in the given base, off `value`.
uint32_t PopDigit(uint64_t& value, uint64_t base) {
  const auto digit = static_cast<uint32_t>(value % base);
  value /= base;
  return digit;
}

uint64_t Magnitude(int64_t value, Moment& moment) {
  moment.negative = value < 0;
  return moment.negative ? 0 - static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
}

// How a format packs the parts of a time into one number.
struct Radixes {
  uint64_t minute;  // Also of the second.
  uint64_t hour;
  uint64_t day;
  uint64_t month;
};

constexpr Radixes kBitFields{64, 32, 32, 13};
constexpr Radixes kDecimalFields{100, 100, 100, 100};
constexpr Radixes kDenseFields{60, 24, 32, 13};

inline void SplitFields(Type type, uint64_t value, const Radixes& radixes, Moment& moment) {
  moment.second = PopDigit(value, radixes.minute);
  moment.minute = PopDigit(value, radixes.minute);
  if (type == Type::kTime) {
    moment.hour = static_cast<uint32_t>(value);
    return;
  }
  moment.hour = PopDigit(value, radixes.hour);
  moment.day = PopDigit(value, radixes.day);
  moment.month = PopDigit(value, radixes.month);
  moment.year = static_cast<uint32_t>(value);
}

size_t FractionBytes(size_t scale) { return (scale + 1) / 2; }

Moment ReadDate(ByteReader reader) {
  uint64_t value = reader.LittleEndian(3);
  Moment moment;
  moment.day = PopDigit(value, 32);
  moment.month = PopDigit(value, 16);
  moment.year = static_cast<uint32_t>(value);
  return moment;
}

Moment ReadTimestamp(ByteReader reader, size_t scale, bool legacy) {
  uint64_t seconds = legacy && scale == 0 ? reader.LittleEndian(4) : reader.BigEndian(4);
  const size_t digits = legacy ? scale : 2 * FractionBytes(scale);
  Moment moment;
  moment.microsecond = static_cast<uint32_t>(reader.BigEndian(FractionBytes(scale))) *
                       PowerOfTen(kMaxTimeScale - digits);
  if (seconds == 0 && moment.microsecond == 0) return moment;  // The zero date, not the epoch.
  moment.second = PopDigit(seconds, 60);
  moment.minute = PopDigit(seconds, 60);
  moment.hour = PopDigit(seconds, 24);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(seconds))};
  moment.year = static_cast<uint32_t>(static_cast<int>(date.year()));
  moment.month = static_cast<unsigned>(date.month());
  moment.day = static_cast<unsigned>(date.day());
  return moment;
}

// One big-endian number with its sign bit flipped, of which the last bytes are the fraction.
Moment ReadModernTime(Type type, std::string_view stored, size_t scale) {
  const uint64_t sign_bit = uint64_t{1} << ((8 * stored.size()) - 1);
  const uint64_t biased = ByteReader(stored).BigEndian(stored.size());
  Moment moment;
  const uint64_t value = Magnitude(static_cast<int64_t>(biased - sign_bit), moment);
  const size_t fraction_bits = 8 * FractionBytes(scale);
  moment.microsecond = static_cast<uint32_t>(value & ((uint64_t{1} << fraction_bits) - 1)) *
                       PowerOfTen(kMaxTimeScale - (2 * FractionBytes(scale)));
  SplitFields(type, value >> fraction_bits, kBitFields, moment);
  return moment;
}

Moment ReadLegacyTime(Type type, std::string_view stored, size_t scale) {
  ByteReader reader(stored);
  Moment moment;
  if (scale == 0) {
    const int64_t value = SignExtend(reader.LittleEndian(stored.size()), stored.size());
    SplitFields(type, Magnitude(value, moment), kDecimalFields, moment);
    return moment;
  }
  constexpr uint64_t kTimeBiasSeconds = uint64_t{839} * 3600;
  const uint64_t bias = type == Type::kTime ? kTimeBiasSeconds * PowerOfTen(scale) : 0;
  uint64_t value = Magnitude(static_cast<int64_t>(reader.BigEndian(stored.size()) - bias), moment);
  moment.microsecond = PopDigit(value, PowerOfTen(scale)) * PowerOfTen(kMaxTimeScale - scale);
  SplitFields(type, value, kDenseFields, moment);
  return moment;
}

inline char* WritePart(char separator, uint32_t value, char* out) {
  *out = separator;
  return WriteDigits(value, 2, out + 1);
}

char* WriteMoment(Type type, const Moment& moment, size_t scale, char* out) {
  if (type == Type::kTime) {
    if (moment.negative) *out++ = '-';
    out = WriteDigits(moment.hour, moment.hour < 100 ? 2 : 3, out);
  } else {
    out = WriteDigits(moment.year, 4, out);
    out = WritePart('-', moment.month, out);
    out = WritePart('-', moment.day, out);
    if (type == Type::kDate) return out;
    out = WritePart(' ', moment.hour, out);
  }
  out = WritePart(':', moment.minute, out);
  out = WritePart(':', moment.second, out);
  if (scale == 0) return out;
  *out++ = '.';
  WriteDigits(moment.microsecond, kMaxTimeScale, out);
  return out + scale;
}

}  // namespace

size_t TimeBytes(Type type, size_t scale, bool legacy) {
  static constexpr std::array<uint8_t, 7> kLegacyTime{3, 4, 4, 5, 5, 5, 6};
  static constexpr std::array<uint8_t, 7> kLegacyDateTime{8, 6, 6, 7, 7, 7, 8};
  if (scale > kMaxTimeScale) ThrowCorrupt("a time with more than six decimals");
  if (type == Type::kDate) return 3;
  if (type == Type::kTimestamp) return 4 + FractionBytes(scale);
  if (type == Type::kTime) return legacy ? kLegacyTime[scale] : 3 + FractionBytes(scale);
  return legacy ? kLegacyDateTime[scale] : 5 + FractionBytes(scale);
}

char* WriteStoredTime(Type type, std::string_view stored, size_t scale, bool legacy, char* out) {
  Moment moment;
  if (type == Type::kDate) {
    moment = ReadDate(ByteReader(stored));
  } else if (type == Type::kTimestamp) {
    moment = ReadTimestamp(ByteReader(stored), scale, legacy);
  } else {
    moment = legacy ? ReadLegacyTime(type, stored, scale) : ReadModernTime(type, stored, scale);
  }
  return WriteMoment(type, moment, scale, out);
}

char* WritePackedTime(Type type, int64_t packed, char* out) {
  Moment moment;
  uint64_t value = Magnitude(packed, moment);
  moment.microsecond = PopDigit(value, uint64_t{1} << 24);
  SplitFields(type, value, kBitFields, moment);
  return WriteMoment(type, moment, kMaxTimeScale, out);
}

}  // namespace freshet::mysql
