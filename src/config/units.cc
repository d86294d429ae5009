#include "config/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "core/error.h"
#include "core/text.h"

namespace freshet {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

std::optional<uint64_t> ParseQuantity(std::string_view text, std::span<const Unit> units,
                                      double most) {
  text = Trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = ParseNumber<double>(text.substr(0, digits));
  const std::string name = Lower(Trim(text.substr(digits)));
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (!number || unit == units.end()) return std::nullopt;
  const double quantity = *number * unit->scale;
  if (quantity < 1 || quantity > most) return std::nullopt;
  return static_cast<uint64_t>(quantity);
}

}  // namespace

std::chrono::milliseconds ParseDuration(std::string_view text) {
  constexpr double kDay = 864e5;
  constexpr auto kUnits = std::to_array<Unit>(
      {{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}, {"d", kDay}});
  if (const auto ms = ParseQuantity(text, kUnits, 3650 * kDay)) {
    return std::chrono::milliseconds(*ms);
  }
  throw Error(ErrorKind::kConfig, fmt::format("`{}` is not a duration from 1ms to 3650d", text),
              "write a number and one of ms, s, m, h, d, such as 30s");
}

uint64_t ParseSize(std::string_view text) {
  constexpr double kKilo = 1 << 10;
  constexpr double kMega = 1 << 20;
  constexpr double kGiga = 1 << 30;
  constexpr auto kUnits = std::to_array<Unit>({{"b", 1},
                                               {"kb", kKilo},
                                               {"kib", kKilo},
                                               {"mb", kMega},
                                               {"mib", kMega},
                                               {"gb", kGiga},
                                               {"gib", kGiga}});
  if (const auto bytes = ParseQuantity(text, kUnits, 1024 * kGiga)) return *bytes;
  throw Error(ErrorKind::kConfig, fmt::format("`{}` is not a size from 1B to 1024GB", text),
              "write a number and one of B, KB, MB, GB, such as 256MB");
}

}  // namespace freshet
