#include <fmt/format.h>

#include <chrono>
#include <iterator>
#include <limits>
#include <optional>

#include "debezium/encoder_values.h"

namespace freshet::debezium::encoding {
namespace {

constexpr int64_t kSecondUs = 1'000'000;
constexpr int64_t kDayUs = 86'400 * kSecondUs;
constexpr int64_t kMonthUs = kDayUs * 487 / 16;  // A twelfth of 365.25 days.
constexpr int kMillisecondDigits = 3;

// Takes the parts off the front of a date or a time. Unlike ParseInstantUs(), it reads every year
// that PostgreSQL has, and times that are negative or longer than a day.
class TimeText {
 public:
  explicit TimeText(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }

  bool Skip(char c) {
    const bool found = rest_.starts_with(c);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  int64_t Sign() {
    Skip('+');
    return Skip('-') ? -1 : 1;
  }

  int64_t Digits(int most = 12) {
    int64_t number = 0;
    for (; most > 0 && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; --most) {
      number = (number * 10) + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return number;
  }

  // Hours, and then as many of the minutes, the seconds and a fraction as there are.
  __int128 Microseconds() {
    __int128 time = Digits();
    for (int i = 0; i < 2; ++i) time = (time * 60) + (Skip(':') ? Digits() : 0);
    time *= kSecondUs;
    if (!Skip('.')) return time;
    const size_t before = rest_.size();
    int64_t fraction = Digits(6);
    for (size_t digits = before - rest_.size(); digits < 6; ++digits) fraction *= 10;
    return time + fraction;
  }

  // Since 1970. Nothing for a date that does not exist.
  std::optional<int64_t> Days() {
    const int64_t written = Digits();
    year_ = rest_.ends_with(" BC") ? 1 - written : written;
    const auto month = static_cast<unsigned>(Skip('-') ? Digits(2) : 0);
    const auto day = static_cast<unsigned>(Skip('-') ? Digits(2) : 0);
    Skip(' ');
    // The calendar repeats every 400 years, and std::chrono has only 65,535.
    const std::chrono::year_month_day date(std::chrono::year(static_cast<int>(year_ % 400)),
                                           std::chrono::month(month), std::chrono::day(day));
    if (!date.ok()) return std::nullopt;
    return std::chrono::sys_days(date).time_since_epoch().count() + (year_ / 400 * 146'097);
  }

  int64_t year() const { return year_; }

  void SkipWord() { rest_.remove_prefix(std::min(rest_.find(' '), rest_.size())); }

 private:
  std::string_view rest_;
  int64_t year_ = 0;
};

bool AppendIfItFits(__int128 number, std::string& out) {
  const bool fits = number == static_cast<int64_t>(number);
  if (fits) AppendInteger(static_cast<int64_t>(number), out);
  return fits;
}

int64_t InUnitsOf(const Codec& codec, __int128 microseconds) {
  return static_cast<int64_t>(microseconds) / (codec.scale <= kMillisecondDigits ? 1000 : 1);
}

// Debezium's stand-ins for PostgreSQL's infinities.
bool AppendInfinity(std::string_view text, std::string_view late, std::string_view early,
                    std::string& out) {
  if (!text.ends_with("infinity")) return false;
  out += text.starts_with('-') ? early : late;
  return true;
}

}  // namespace

bool WriteDate(const Codec& /*codec*/, std::string_view text, std::string& out) {
  if (AppendInfinity(text, "2146033979", "-2147472691", out)) return true;
  const std::optional<int64_t> days = TimeText(text).Days();
  return days && AppendIfItFits(*days, out);
}

bool WriteTime(const Codec& codec, std::string_view text, std::string& out) {
  TimeText time(text);
  const int64_t sign = time.Sign();
  AppendInteger(sign * InUnitsOf(codec, time.Microseconds()), out);
  return true;
}

bool WriteTimestamp(const Codec& codec, std::string_view text, std::string& out) {
  if (codec.scale <= kMillisecondDigits
          ? AppendInfinity(text, "9223372036825200000", "-9223372036832400000", out)
          : AppendInfinity(text, "9223372036854775807", "-9223372036854775808", out)) {
    return true;
  }
  TimeText time(text);
  const std::optional<int64_t> days = time.Days();
  return days && AppendIfItFits((__int128{*days} * InUnitsOf(codec, kDayUs)) +
                                    InUnitsOf(codec, time.Microseconds()),
                                out);
}

bool WriteZonedTime(const Codec& /*codec*/, std::string_view text, std::string& out) {
  TimeText time(text);
  const auto local = static_cast<int64_t>(time.Microseconds());
  const int64_t sign = time.Sign();
  const int64_t offset = sign * static_cast<int64_t>(time.Microseconds());
  const int64_t utc = offset == 0 ? local : (local - offset + kDayUs) % kDayUs;
  const int64_t seconds = utc / kSecondUs;
  fmt::format_to(std::back_inserter(out), "\"{:02}:{:02}:{:02}.{:06}", seconds / 3600,
                 seconds / 60 % 60, seconds % 60, utc % kSecondUs);
  while (out.back() == '0') out.pop_back();
  if (out.back() == '.') out.pop_back();
  out += "Z\"";
  return true;
}

bool WriteZonedTimestamp(const Codec& codec, std::string_view text, std::string& out) {
  if (text.ends_with("infinity")) return WriteString(codec, text, out);
  TimeText time(text);
  if (!time.Days()) return false;
  const size_t year_digits = text.find('-');
  out += '"';
  if (text.ends_with(" BC")) {
    fmt::format_to(std::back_inserter(out), "{}{:04}", time.year() < 0 ? "-" : "", -time.year());
  } else {
    if (year_digits > 4) out += '+';
    out += text.substr(0, year_digits);
  }
  out += text.substr(year_digits, 6);
  out += 'T';
  constexpr size_t kWholeSeconds = std::string_view("00:00:00").size();
  const std::string_view clock = time.rest().substr(0, time.rest().find('+'));
  out += clock;
  if (codec.scale > 0 && clock.size() == kWholeSeconds) out += '.';
  for (size_t size = std::max(clock.size(), kWholeSeconds + 1); size <= kWholeSeconds + codec.scale;
       ++size) {
    out += '0';
  }
  out += "Z\"";
  return true;
}

// Such as `1 year -2 mons +3 days -04:05:06.5`.
bool WriteInterval(const Codec& /*codec*/, std::string_view text, std::string& out) {
  if (AppendInfinity(text, "9223372036854775807", "-9223372036854775808", out)) return true;
  TimeText time(text);
  __int128 total = 0;
  do {
    const int64_t sign = time.Sign();
    if (time.rest().find(' ') == text.npos) {
      total += sign * time.Microseconds();
    } else {
      const __int128 count = sign * time.Digits();
      time.Skip(' ');
      const int64_t months = time.Skip('y') ? 12 : 1;
      total += count * (time.Skip('d') ? kDayUs : months * kMonthUs);
      time.SkipWord();
    }
  } while (time.Skip(' '));
  return AppendIfItFits(total, out);
}

}  // namespace freshet::debezium::encoding
