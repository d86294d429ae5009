#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace freshet {

// An exact decimal number, so that 0.1 + 0.2 fits a column with one decimal.
class Decimal {
 public:
  // The most digits that a number may have on each side of the point. Every double fits.
  static constexpr int64_t kMaxDigits = 2000;

  // Takes a sign, digits with or without a point, and an exponent.
  static std::optional<Decimal> Parse(std::string_view text);

  // How many digits it needs after the point: 1 for 2.50, and -2 for 700. Zero needs the fewest.
  int64_t decimals() const { return digits_.empty() ? -kMaxDigits : -exponent_; }

  Decimal operator-() const;
  Decimal operator+(const Decimal& other) const;

  // Without an exponent, and without needless zeros.
  std::string Text() const;

 private:
  void Normalize();

  bool negative_ = false;
  std::string digits_;  // Neither starts nor ends with 0. Empty for zero.
  int64_t exponent_ = 0;
};

}  // namespace freshet
