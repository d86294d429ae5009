#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "core/text.h"
#include "debezium/decoder_text.h"

namespace freshet::debezium::decoding {
namespace {

constexpr int64_t kDaySeconds = 86'400;
// What PostgreSQL's JDBC driver, and so Debezium, has for infinite dates and timestamps.
constexpr int64_t kInfiniteDays = 2'146'033'979;
constexpr int64_t kMinusInfiniteDays = -2'147'472'691;
constexpr int64_t kInfinity = 9'223'372'036'825'200'000;
constexpr int64_t kMinusInfinity = -9'223'372'036'832'400'000;

int64_t TenTo(int exponent) {
  int64_t power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

}  // namespace

std::string_view ValueText::Date() {
  const int64_t days = Integer();
  if (days == kInfiniteDays || days == kMinusInfiniteDays)
    return days > 0 ? "infinity" : "-infinity";
  if (days < INT32_MIN || days > INT32_MAX) Refuse();
  return WriteDay(days * kDaySeconds) ? Done(" BC") : Done();
}

std::string_view ValueText::Time() {
  const int64_t time = Integer();
  if (time == INT64_MIN) Refuse();
  if (time < 0) text_.push_back('-');
  WriteClock(std::abs(time) / TenTo(field_.scale), std::abs(time) % TenTo(field_.scale));
  return Done();
}

std::string_view ValueText::Timestamp() {
  const int64_t time = Integer();
  if (time >= kInfinity || time <= kMinusInfinity) return time > 0 ? "infinity" : "-infinity";
  const int64_t unit = TenTo(field_.scale);
  const int64_t seconds = (time / unit) - (time % unit < 0 ? 1 : 0);
  const bool before_christ = WriteDay(seconds);
  text_.push_back(' ');
  WriteClock(((seconds % kDaySeconds) + kDaySeconds) % kDaySeconds, ((time % unit) + unit) % unit);
  return Done(before_christ ? " BC" : "");
}

std::string_view ValueText::Zoned() {
  std::string_view iso = Expect(JsonType::kString);
  if (!iso.ends_with('Z')) return iso;
  iso.remove_suffix(1);
  if (field_.postgres && iso.find('.') != iso.npos) {
    iso = iso.substr(0, iso.find_last_not_of('0') + 1);
    if (iso.ends_with('.')) iso.remove_suffix(1);
  }
  if (iso.starts_with('+')) iso.remove_prefix(1);
  const size_t year_end = iso.find('-', 1);
  const int year = ParseNumber<int>(iso.substr(0, year_end)).value_or(1);
  const bool before_christ = field_.postgres && year < 1 && year_end != iso.npos;
  if (before_christ) {
    Write("{:04}", 1 - int64_t{year});
    iso.remove_prefix(year_end);
  }
  std::ranges::replace_copy(iso, std::back_inserter(text_), 'T', ' ');
  if (field_.postgres) Write("+00");
  return Done(before_christ ? " BC" : "");
}

int64_t ValueText::Integer() const {
  const auto number = ParseNumber<int64_t>(Expect(JsonType::kNumber));
  if (!number) Refuse();
  return *number;
}

bool ValueText::WriteDay(std::time_t seconds) {
  std::tm day{};
  if (gmtime_r(&seconds, &day) == nullptr) Refuse();
  const int64_t year = int64_t{day.tm_year} + 1900;
  const bool before_christ = year < 1 && field_.postgres;
  Write("{:04}-{:02}-{:02}", before_christ ? 1 - year : year, day.tm_mon + 1, day.tm_mday);
  return before_christ;
}

void ValueText::WriteClock(int64_t seconds, int64_t fraction) {
  Write("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  int digits = field_.scale;
  // MySQL pads to the column's precision. Of that, microseconds say only that it is above 3.
  const bool padded = fraction != 0 || (digits > 3 && field_.encoding == Encoding::kTimestamp);
  const int fewest = field_.postgres ? 0 : field_.length.value_or(padded ? digits : 0);
  for (; digits > fewest && fraction % 10 == 0; --digits) fraction /= 10;
  if (digits > 0) Write(".{:0{}}", fraction, digits);
}

}  // namespace freshet::debezium::decoding
