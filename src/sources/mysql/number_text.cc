#include "sources/mysql/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

// A DECIMAL is stored in groups of nine digits, with a shorter group at either end.
constexpr size_t kGroupDigits = 9;
constexpr std::array<uint8_t, 10> kGroupBytes{0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

size_t DigitBytes(size_t digits) {
  return (digits / kGroupDigits * 4) + kGroupBytes[digits % kGroupDigits];
}

class DecimalGroups {
 public:
  explicit DecimalGroups(std::string_view stored)
      : reader_(stored), negative_((ByteReader(stored).Byte() & 0x80) == 0) {}

  bool negative() const { return negative_; }

  char* Write(size_t digits, char* out) {
    if (digits == 0) return out;
    const size_t bits = size_t{8} * kGroupBytes[digits];
    uint64_t group = reader_.BigEndian(kGroupBytes[digits]);
    if (first_) group ^= uint64_t{1} << (bits - 1);
    if (negative_) group ^= (uint64_t{1} << bits) - 1;
    first_ = false;
    if (group >= PowerOfTen(digits)) ThrowCorrupt("a malformed DECIMAL");
    return WriteDigits(static_cast<uint32_t>(group), digits, out);
  }

 private:
  ByteReader reader_;
  bool negative_;
  bool first_ = true;
};

// `point` is the number of digits before the decimal point, and may lie outside `digits`.
char* LayOutReal(std::string_view digits, int point, char* out) {
  constexpr int kMaxPlainDigits = 15;
  const auto count = static_cast<int>(digits.size());
  const auto write = [&](std::string_view part) { out = std::ranges::copy(part, out).out; };
  if (point <= -kMaxPlainDigits || (point > kMaxPlainDigits && point >= count)) {
    write(digits.substr(0, 1));
    if (count > 1) write(".");
    write(digits.substr(1));
    write("e");
    return std::to_chars(out, out + 8, point - 1).ptr;
  }
  if (point <= 0) {
    write("0.");
    out = std::fill_n(out, -point, '0');
    write(digits);
  } else if (point >= count) {
    write(digits);
    out = std::fill_n(out, point - count, '0');
  } else {
    write(digits.substr(0, point));
    write(".");
    write(digits.substr(point));
  }
  return out;
}

template <typename Real>
char* WriteShortest(Real value, char* out) {
  if (!std::isfinite(value)) ThrowCorrupt("a floating-point value that is not a number");
  if (std::signbit(value)) *out++ = '-';
  std::array<char, 32> text{};  // d.ddde+dd
  char* const begin = text.data();
  char* const end =
      std::to_chars(begin, begin + text.size(), std::abs(value), std::chars_format::scientific).ptr;
  char* const mark = std::find(begin, end, 'e');
  int exponent = 0;
  std::from_chars(mark + (mark[1] == '+' ? 2 : 1), end, exponent);
  return LayOutReal({begin, std::remove(begin, mark, '.')}, exponent + 1, out);
}

}  // namespace

uint32_t PowerOfTen(size_t exponent) {
  static constexpr std::array<uint32_t, 10> kPowers{
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};
  return kPowers[exponent];
}

size_t DecimalBytes(size_t precision, size_t scale) {
  constexpr size_t kMaxPrecision = 81;  // A column has at most 65 digits, a value in JSON more.
  if (precision == 0 || precision > kMaxPrecision || scale > precision) {
    ThrowCorrupt("a DECIMAL of impossible precision");
  }
  return DigitBytes(precision - scale) + DigitBytes(scale);
}

char* WriteDecimal(std::string_view stored, size_t precision, size_t scale, char* out) {
  DecimalGroups groups(stored);
  if (groups.negative()) *out++ = '-';

  const size_t whole = precision - scale;
  char* end = groups.Write(whole % kGroupDigits, out);
  for (size_t i = 0; i < whole / kGroupDigits; ++i) end = groups.Write(kGroupDigits, end);
  char* const first = std::find_if(out, end, [](char digit) { return digit != '0'; });
  if (first == end) {
    *out++ = '0';
  } else {
    out = first == out ? end : std::copy(first, end, out);
  }

  if (scale > 0) *out++ = '.';
  for (size_t i = 0; i < scale / kGroupDigits; ++i) out = groups.Write(kGroupDigits, out);
  return groups.Write(scale % kGroupDigits, out);
}

char* WriteReal(float value, char* out) { return WriteShortest(value, out); }
char* WriteReal(double value, char* out) { return WriteShortest(value, out); }

}  // namespace freshet::mysql
