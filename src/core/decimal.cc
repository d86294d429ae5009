#include "core/decimal.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace freshet {

std::optional<Decimal> Decimal::Parse(std::string_view text) {
  const auto take_sign = [](std::string_view& rest) {
    const bool minus = rest.starts_with('-');
    if (minus || rest.starts_with('+')) rest.remove_prefix(1);
    return minus;
  };
  Decimal number;
  number.negative_ = take_sign(text);
  if (const size_t mark = text.find_first_of("eE"); mark != text.npos) {
    std::string_view power = text.substr(mark + 1);
    const int64_t sign = take_sign(power) ? -1 : 1;
    const std::optional<uint16_t> size = ParseNumber<uint16_t>(power);
    if (!size) return std::nullopt;
    number.exponent_ = sign * *size;
    text = text.substr(0, mark);
  }
  const size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  number.digits_.append(text.substr(0, point)).append(fraction);
  number.exponent_ -= std::ssize(fraction);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (number.digits_.empty() || !std::ranges::all_of(number.digits_, is_digit)) return std::nullopt;
  number.Normalize();
  const int64_t whole_digits = std::ssize(number.digits_) + number.exponent_;
  if (number.decimals() > kMaxDigits || whole_digits > kMaxDigits) return std::nullopt;
  return number;
}

void Decimal::Normalize() {
  digits_.erase(0, digits_.find_first_not_of('0'));
  for (; digits_.ends_with('0'); ++exponent_) digits_.pop_back();
  if (digits_.empty()) *this = {};
}

Decimal Decimal::operator-() const {
  Decimal negated = *this;
  negated.negative_ = !negative_ && !digits_.empty();
  return negated;
}

Decimal Decimal::operator+(const Decimal& other) const {
  Decimal large = *this;
  Decimal small = other;
  const int64_t exponent = std::min(exponent_, other.exponent_);
  for (Decimal* each : {&large, &small}) {
    each->digits_.append(std::exchange(each->exponent_, exponent) - exponent, '0');
  }
  const size_t width = std::max(large.digits_.size(), small.digits_.size()) + 1;
  for (Decimal* each : {&large, &small}) each->digits_.insert(0, width - each->digits_.size(), '0');
  if (large.digits_ < small.digits_) std::swap(large, small);

  const int sign = large.negative_ == small.negative_ ? 1 : -1;
  int carry = 0;
  for (size_t i = width; i-- > 0;) {
    const int sum = (large.digits_[i] - '0') + (sign * (small.digits_[i] - '0')) + carry + 10;
    large.digits_[i] = static_cast<char>('0' + (sum % 10));
    carry = (sum / 10) - 1;
  }
  large.Normalize();
  return large;
}

std::string Decimal::Text() const {
  if (digits_.empty()) return "0";
  std::string text = digits_;
  if (exponent_ >= 0) {
    text.append(exponent_, '0');
  } else {
    text.insert(0, std::max<int64_t>(0, 1 - exponent_ - std::ssize(text)), '0');
    text.insert(text.size() + exponent_, 1, '.');
  }
  return negative_ ? "-" + text : text;
}

}  // namespace freshet
