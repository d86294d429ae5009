#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "config/units.h"
#include "core/text.h"
#include "core/time.h"
#include "sinks/history/text.h"

namespace freshet::history {
namespace {

constexpr int64_t kMinuteUs = 60'000'000;

void AppendDigits(int64_t number, size_t width, char next, std::string& out) {
  out.append(width, '0');
  for (size_t at = out.size(); width-- > 0 && number > 0; number /= 10) {
    out[--at] = static_cast<char>('0' + (number % 10));
  }
  out += next;
}

// Takes Z, +HH, +HHMM or +HH:MM off the end of a date and time. An unescaped plus in a URL arrives
// as a space.
std::optional<int64_t> TakeOffsetUs(std::string& text) {
  constexpr size_t kShortest = std::string_view("2027-01-02 11:53").size();
  const size_t start = text.find_first_of("Zz+- ", kShortest);
  if (start == text.npos) return 0;
  std::string offset(Trim(text.substr(start)));
  text.resize(start);
  if (offset == "Z" || offset == "z" || offset == "UTC") return 0;
  const int sign = offset.starts_with('-') ? -1 : 1;
  if (offset.starts_with('-') || offset.starts_with('+')) offset.erase(0, 1);
  std::erase(offset, ':');
  if (offset.size() == 2) offset += "00";
  const auto number = ParseNumber<uint16_t>(offset);
  if (offset.size() != 4 || !number || *number >= 2400 || *number % 100 >= 60) return std::nullopt;
  return sign * ((*number / 100 * 60) + (*number % 100)) * kMinuteUs;
}

std::optional<int64_t> ParseIsoUs(std::string text) {
  constexpr size_t kDate = std::string_view("2027-01-02").size();
  constexpr size_t kMicroseconds = std::string_view("2027-01-02 11:53:01.000000").size();
  if (text.size() > kDate && (text[kDate] == 'T' || text[kDate] == 't')) text[kDate] = ' ';
  const auto offset = TakeOffsetUs(text);
  if (std::ranges::count(text, ':') == 1) text += ":00";
  if (text.find_first_not_of("0123456789", kMicroseconds) == text.npos) {
    text.resize(std::min(text.size(), kMicroseconds));
  }
  const auto time = ParseInstantUs(text);
  return time && offset ? std::optional(*time - *offset) : std::nullopt;
}

}  // namespace

void AppendTime(int64_t time_us, std::string& out) {
  const std::chrono::sys_time<std::chrono::microseconds> time{std::chrono::microseconds(time_us)};
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  AppendDigits(static_cast<int>(date.year()), 4, '-', out);
  AppendDigits(static_cast<unsigned>(date.month()), 2, '-', out);
  AppendDigits(static_cast<unsigned>(date.day()), 2, 'T', out);
  AppendDigits(clock.hours().count(), 2, ':', out);
  AppendDigits(clock.minutes().count(), 2, ':', out);
  AppendDigits(clock.seconds().count(), 2, '.', out);
  AppendDigits(clock.subseconds().count(), 6, 'Z', out);
}

std::string TimeText(int64_t time_us) {
  std::string text;
  AppendTime(time_us, text);
  return text;
}

int64_t ParseTime(std::string_view text) {
  if (text == "now") return NowUs();
  if (const auto time = ParseIsoUs(std::string(Trim(text)))) return *time;
  try {
    const int64_t now = NowUs();
    return now - (std::min<int64_t>(ParseDuration(text).count(), now / 1000) * 1000);
  } catch (const Error&) {
    throw Error(ErrorKind::kConfig, fmt::format("`{}` is not a time", Printable(text)),
                "write one such as 2027-01-02T15:04:05Z, or an age such as 15m");
  }
}

}  // namespace freshet::history
