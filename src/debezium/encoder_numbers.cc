#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <vector>

#include "core/text.h"
#include "debezium/encoder_values.h"
#include "views/view.h"

namespace freshet::debezium::encoding {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

template <typename Real>
void AppendAsJava(Real number, std::string& out) {
  if (std::isnan(number)) {
    out += R"("NaN")";
    return;
  }
  if (std::isinf(number)) {
    out += number < 0 ? R"("-Infinity")" : R"("Infinity")";
    return;
  }
  const bool plain =
      number == 0 || (std::abs(number) >= Real(1e-3) && std::abs(number) < Real(1e7));
  std::array<char, 32> buffer{};
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string_view text(buffer.data(),
                              std::to_chars(buffer.begin(), buffer.end(), number, format).ptr);
  const std::string_view digits = text.substr(0, text.find('e'));
  out += digits;
  if (digits.find('.') == digits.npos) out += ".0";
  if (plain) return;
  out += text[digits.size() + 1] == '-' ? "E-" : "E";
  AppendInteger(ParseNumber<int>(text.substr(digits.size() + 2)).value_or(0), out);
}

template <typename Parsed, typename Printed>
bool WriteReal(std::string_view text, std::string& out) {
  const std::optional<Parsed> number = ParseNumber<Parsed>(text);
  if (number) AppendAsJava<Printed>(*number, out);
  return number.has_value();
}

// Java prints a double from 0.001 to 10^7 without an exponent, and up to 15 digits come back from a
// double as they were. So such text needs neither parsing nor printing.
bool AppendIfPlain(std::string_view text, std::string& out) {
  const std::string_view number = text.substr(text.starts_with('-') ? 1 : 0);
  if (number.size() > 15) return false;
  const size_t whole = std::ranges::find_if_not(number, IsDigit) - number.begin();
  if (whole == 0 || whole > 7 || (whole > 1 && number[0] == '0')) return false;
  const std::string_view fraction = number.substr(whole);
  if (!fraction.empty() &&
      (fraction[0] != '.' || fraction.size() == 1 || fraction.back() == '0' ||
       number.starts_with("0.000") || !std::ranges::all_of(fraction.substr(1), IsDigit))) {
    return false;
  }
  out += text;
  if (fraction.empty()) out += ".0";
  return true;
}

// Without the leading bytes that only repeat the sign.
void AppendFewestBytes(std::string_view bytes, std::string& out) {
  while (bytes.size() > 1 && bytes[0] == ((bytes[1] & 0x80) != 0 ? '\xFF' : '\0')) {
    bytes.remove_prefix(1);
  }
  AppendBytes(bytes, out);
}

// AppendUnscaled() for the usual decimal: it has exactly `scale` decimals, and fits in 128 bits.
bool AppendIfShort(std::string_view text, int scale, std::string& out) {
  constexpr size_t kMostDigits = 19;  // On each side of the point.
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const size_t tail = scale == 0 ? 0 : static_cast<size_t>(scale) + 1;
  if (scale < 0 || tail > kMostDigits || text.size() <= tail || text.size() > tail + kMostDigits) {
    return false;
  }
  const std::string_view whole = text.substr(0, text.size() - tail);
  if (tail > 0 && text[whole.size()] != '.') return false;
  bool digits = true;
  uint64_t high = 0;
  uint64_t low = 0;
  uint64_t unit = 1;
  for (const char c : whole) {
    digits &= IsDigit(c);
    high = (high * 10) + static_cast<uint8_t>(c - '0');
  }
  for (const char c : text.substr(text.size() - scale)) {
    digits &= IsDigit(c);
    low = (low * 10) + static_cast<uint8_t>(c - '0');
    unit *= 10;
  }
  if (!digits) return false;
  unsigned __int128 number = (static_cast<unsigned __int128>(high) * unit) + low;
  if (negative) number = -number;
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, 16>>(
      std::array{__builtin_bswap64(static_cast<uint64_t>(number >> 64)),
                 __builtin_bswap64(static_cast<uint64_t>(number))});
  AppendFewestBytes({bytes.data(), bytes.size()}, out);
  return true;
}

// Appends `text` times ten to the `scale`, in the fewest bytes of big-endian two's complement.
bool AppendUnscaled(std::string_view text, int scale, std::string& out) {
  if (AppendIfShort(text, scale, out)) return true;
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const auto whole_digits = static_cast<int64_t>(std::min(text.find('.'), text.size()));
  int64_t wanted = whole_digits + scale;

  thread_local std::vector<uint32_t> kept_limbs;  // The least significant first.
  std::vector<uint32_t>& limbs = kept_limbs;
  limbs.clear();
  uint32_t group = 0;
  uint32_t factor = 1;
  const auto add_group = [&] {
    uint64_t carry = std::exchange(group, 0);
    for (uint32_t& limb : limbs) {
      carry += uint64_t{limb} * factor;
      limb = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    if (carry != 0) limbs.push_back(static_cast<uint32_t>(carry));
    factor = 1;
  };
  const auto add_digit = [&](uint32_t digit) {
    group = (group * 10) + digit;
    factor *= 10;
    if (factor == 1'000'000'000) add_group();
  };
  for (const char c : text) {
    if (c == '.') continue;
    if (!IsDigit(c) || (wanted <= 0 && c != '0')) return false;
    if (wanted-- > 0) add_digit(c - '0');
  }
  for (; wanted > 0; --wanted) add_digit(0);
  add_group();
  limbs.push_back(0);  // For the sign.

  if (negative) {
    bool carry = true;
    for (uint32_t& limb : limbs) {
      limb = ~limb + (carry ? 1 : 0);
      carry = carry && limb == 0;
    }
  }
  thread_local std::string kept_bytes;
  std::string& bytes = kept_bytes;
  bytes.resize(limbs.size() * 4);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[bytes.size() - 1 - i] = static_cast<char>(limbs[i / 4] >> (8 * (i % 4)));
  }
  AppendFewestBytes(bytes, out);
  return true;
}

}  // namespace

void AppendInteger(int64_t number, std::string& out) {
  std::array<char, 20> buffer{};
  const char* const end = std::to_chars(buffer.begin(), buffer.end(), number).ptr;
  out.append(buffer.data(), static_cast<size_t>(end - buffer.data()));
}

void AppendReal(double number, std::string& out) { AppendAsJava(number, out); }
void AppendReal(float number, std::string& out) { AppendAsJava(number, out); }

bool WriteVerbatim(const Codec& /*codec*/, std::string_view text, std::string& out) {
  out += text;
  return true;
}

bool WriteYear(const Codec& /*codec*/, std::string_view text, std::string& out) {
  AppendInteger(ParseNumber<int>(text).value_or(0), out);
  return true;
}

bool WriteBool(const Codec& /*codec*/, std::string_view text, std::string& out) {
  out += text == "t" || text == "1" ? "true" : "false";
  return true;
}

bool WriteFloat(const Codec& /*codec*/, std::string_view text, std::string& out) {
  return WriteReal<float, float>(text, out);
}

bool WriteWidenedFloat(const Codec& /*codec*/, std::string_view text, std::string& out) {
  return WriteReal<float, double>(text, out);
}

bool WriteDouble(const Codec& /*codec*/, std::string_view text, std::string& out) {
  if (AppendIfPlain(text, out) || WriteReal<double, double>(text, out)) return true;
  // Only a decimal can be out of a double's range.
  const double size = text.starts_with("0.") || text.starts_with("-0.") ? 0 : HUGE_VAL;
  AppendReal(text.starts_with('-') ? -size : size, out);
  return true;
}

bool WriteUnscaled(const Codec& codec, std::string_view text, std::string& out) {
  return AppendUnscaled(text, codec.scale, out);
}

bool WriteScaleAndUnscaled(const Codec& /*codec*/, std::string_view text, std::string& out) {
  if (text.empty() || !IsDigit(text.back())) return false;
  text = WithoutTrailingZeros(text);
  const size_t point = text.find('.');
  const int scale = point == text.npos ? 0 : static_cast<int>(text.size() - point - 1);
  out += R"({"scale":)";
  AppendInteger(scale, out);
  out += R"(,"value":)";
  if (!AppendUnscaled(text, scale, out)) out += "null";
  out += '}';
  return true;
}

bool WriteDecimalText(const Codec& codec, std::string_view text, std::string& out) {
  if (text == "NaN") return WriteString(codec, "NAN", out);
  if (text == "Infinity") return WriteString(codec, "POSITIVE_INFINITY", out);
  return WriteString(codec, text == "-Infinity" ? "NEGATIVE_INFINITY" : text, out);
}

// Whatever the server's locale puts around and between them, the last `scale` digits are decimals.
bool WriteMoney(const Codec& codec, std::string_view text, std::string& out) {
  thread_local std::string number;
  number = text.find_first_of("-(") == text.npos ? "" : "-";
  const size_t sign = number.size();
  std::ranges::copy_if(text, std::back_inserter(number), IsDigit);
  const auto decimals = static_cast<size_t>(codec.scale);
  while (number.size() <= sign + decimals) number.insert(sign, 1, '0');
  if (decimals > 0) number.insert(number.size() - decimals, 1, '.');
  return codec.item->Write(number, out);
}

bool WriteMysqlBits(const Codec& codec, std::string_view text, std::string& out) {
  const uint64_t bits = ParseNumber<uint64_t>(text).value_or(0);
  std::array<char, sizeof bits> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes.at(i) = static_cast<char>(bits >> (8 * i));
  AppendBytes(std::string_view(bytes.data(), bytes.size()).substr(0, codec.scale), out);
  return true;
}

bool WritePostgresBits(const Codec& /*codec*/, std::string_view text, std::string& out) {
  text.remove_prefix(std::min(text.find('1'), text.size()));
  thread_local std::string bytes;
  bytes.assign((text.size() + 7) / 8, '\0');
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[text.size() - 1 - i] == '1') bytes[i / 8] |= static_cast<char>(1 << (i % 8));
  }
  AppendBytes(bytes, out);
  return true;
}

}  // namespace freshet::debezium::encoding
