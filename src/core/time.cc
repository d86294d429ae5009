#include "core/time.h"

#include <algorithm>

#include "core/text.h"

namespace freshet {
namespace {

// Takes the digits at the start of `text`, and then `next` if that follows. -1 if there are none.
int TakeDigits(std::string_view& text, char next) {
  const size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
  const int number = ParseNumber<int>(text.substr(0, end)).value_or(-1);
  text.remove_prefix(end);
  if (text.starts_with(next)) text.remove_prefix(1);
  return number;
}

}  // namespace

int64_t NowUs() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

std::optional<int64_t> ParseInstantUs(std::string_view text) {
  const bool before_christ = text.ends_with(" BC");
  if (before_christ) text.remove_suffix(3);
  if (text.ends_with("+00")) text.remove_suffix(3);
  const int year = TakeDigits(text, '-');
  const int month = TakeDigits(text, '-');
  const int day = TakeDigits(text, ' ');
  if (year < 0 || year > 32'767 || month < 1 || month > 12 || day < 1 || day > 31)
    return std::nullopt;
  const auto date = std::chrono::year(before_christ ? 1 - year : year) / month / day;
  if (!date.ok()) return std::nullopt;
  int64_t time = std::chrono::sys_days(date).time_since_epoch().count();
  const bool has_time = !text.empty();
  for (const auto& [units, next] : {std::pair(24, ':'), {60, ':'}, {60, '.'}}) {
    const int part = has_time ? TakeDigits(text, next) : 0;
    if (part < 0 || part >= units) return std::nullopt;
    time = (time * units) + part;
  }
  if (text.size() > 6 || text.find_first_not_of("0123456789") != text.npos) return std::nullopt;
  for (size_t i = 0; i < 6; ++i) time = (time * 10) + (i < text.size() ? text[i] - '0' : 0);
  return time;
}

}  // namespace freshet
