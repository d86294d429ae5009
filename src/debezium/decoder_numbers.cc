#include <openssl/bn.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <memory>

#include "core/text.h"
#include "debezium/decoder_text.h"

namespace freshet::debezium::decoding {
namespace {

// PostgreSQL's numeric has at most 131,072 digits before the point and 16,383 after it.
constexpr size_t kMostDecimalBytes = 64 << 10;
constexpr int kMostScale = 16'383;

// The digits of a number in two's complement, without its sign.
std::string Magnitude(std::string_view bytes, bool negative) {
  if (bytes.size() <= 8) {
    uint64_t number = negative ? UINT64_MAX : 0;
    for (const char byte : bytes) number = (number << 8) | static_cast<unsigned char>(byte);
    return std::to_string(negative ? -number : number);
  }
  std::vector<unsigned char> positive(bytes.begin(), bytes.end());
  for (unsigned char& byte : positive) byte ^= negative ? 0xff : 0;
  const std::unique_ptr<BIGNUM, decltype(&BN_free)> number(
      BN_bin2bn(positive.data(), static_cast<int>(positive.size()), nullptr), BN_free);
  if (!number || BN_add_word(number.get(), negative ? 1 : 0) != 1) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> digits(BN_bn2dec(number.get()),
                                                      [](char* text) { OPENSSL_free(text); });
  if (!digits) throw std::bad_alloc();
  return digits.get();
}

}  // namespace

std::string_view ValueText::Decimal() {
  if (value_.type == JsonType::kNumber) return value_.text;  // decimal.format=NUMERIC
  return Scaled(Bytes(), field_.scale);
}

std::string_view ValueText::VariableDecimal(JsonReader& reader) {
  Members parts;
  reader.ReadObject(Expect(JsonType::kObject), arena_, parts);
  const auto scale = ParseNumber<int>(Find(parts, "scale").text);
  if (!scale) Refuse();
  return Scaled(FromBase64(Find(parts, "value").text), *scale);
}

std::string_view ValueText::Scaled(std::string_view bytes, int scale) {
  if (bytes.empty() || bytes.size() > kMostDecimalBytes || scale < -kMostScale ||
      scale > kMostScale) {
    Refuse();
  }
  const bool negative = static_cast<signed char>(bytes[0]) < 0;
  const std::string digits = Magnitude(bytes, negative);
  if (negative) text_.push_back('-');
  WritePlain(digits,
             static_cast<int>(digits.size()) - (digits == "0" ? std::max(scale, 0) : scale));
  return Done();
}

// Debezium puts the lowest byte first.
std::string_view ValueText::Bits() {
  const std::string_view bytes = Bytes();
  const auto bit = [&](size_t at) {
    return at / 8 < bytes.size() && (static_cast<unsigned char>(bytes[at / 8]) >> at % 8 & 1) != 0;
  };
  if (field_.postgres) {
    const size_t length = field_.length ? static_cast<size_t>(*field_.length) : bytes.size() * 8;
    for (size_t at = length; at-- > 0;) text_.push_back(bit(at) ? '1' : '0');
    return Done();
  }
  if (bytes.size() > 8) Refuse();
  uint64_t number = 0;
  for (size_t at = bytes.size() * 8; at-- > 0;) number = (number << 1) | (bit(at) ? 1 : 0);
  Write("{}", number);
  return Done();
}

template <typename Real>
std::string_view ValueText::Shortest() {
  if (value_.type == JsonType::kString) return value_.text;  // NaN and the infinities.
  const std::optional<Real> number = ParseNumber<Real>(Expect(JsonType::kNumber));
  if (!number) Refuse();
  std::array<char, 32> buffer{};
  char* const begin = buffer.data();
  char* const end =
      std::to_chars(begin, begin + buffer.size(), std::abs(*number), std::chars_format::scientific)
          .ptr;
  char* const mark = std::find(begin, end, 'e');
  const int exponent = ParseNumber<int>({mark + (mark[1] == '+' ? 2 : 1), end}).value_or(0);
  if (std::signbit(*number)) text_.push_back('-');
  WriteReal({begin, std::remove(begin, mark, '.')}, exponent, sizeof(Real) == 4 ? 6 : 15);
  return Done();
}

std::string_view ValueText::Float() { return Shortest<float>(); }
std::string_view ValueText::Double() { return Shortest<double>(); }

void ValueText::WritePlain(std::string_view digits, int point) {
  if (point <= 0) {
    Write("0.{:0>{}}", digits, static_cast<int>(digits.size()) - point);
  } else if (static_cast<size_t>(point) >= digits.size()) {
    Write("{:0<{}}", digits, point);
  } else {
    Write("{}.{}", digits.substr(0, point), digits.substr(point));
  }
}

// Each database has its own rule for when to use an exponent, and how to write it.
void ValueText::WriteReal(std::string_view digits, int exponent, int postgres_digits) {
  const bool has_fraction = static_cast<int>(digits.size()) > exponent + 1;
  if (field_.postgres ? exponent >= -4 && exponent < postgres_digits
                      : exponent >= -15 && (exponent < 15 || has_fraction)) {
    WritePlain(digits, exponent + 1);
    return;
  }
  WritePlain(digits, 1);
  if (field_.postgres) {
    Write("e{:+03}", exponent);
  } else {
    Write("e{}", exponent);
  }
}

}  // namespace freshet::debezium::decoding
