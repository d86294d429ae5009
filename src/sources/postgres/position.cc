#include "sources/postgres/position.h"

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "core/text.h"

namespace freshet::postgres {
namespace {

constexpr std::string_view kPositionVersion = "pg1";

std::optional<uint32_t> ParseLsnHalf(std::string_view text) {
  uint32_t half = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, half, 16);
  if (error != std::errc() || stop != end) return std::nullopt;
  return half;
}

}  // namespace

std::string FormatLsn(Lsn lsn) {
  return fmt::format("{:X}/{:X}", lsn >> 32U, static_cast<uint32_t>(lsn));
}

Lsn ParseLsn(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return 0;
  const auto high = ParseLsnHalf(text.substr(0, slash));
  const auto low = ParseLsnHalf(text.substr(slash + 1));
  return high && low ? (Lsn{*high} << 32U) | *low : 0;
}

LogPlace LogPlace::Parse(std::string_view text) {
  const auto parts = Split(text, ':');
  if (parts.size() == 6 && parts[0] == kPositionVersion) {
    const auto system_id = ParseNumber<uint64_t>(parts[1]);
    const auto publication = ParseNumber<uint32_t>(parts[2]);
    const Lsn lsn = ParseLsn(parts[3]);
    const auto time = ParseNumber<uint64_t>(parts[5]);
    if (system_id && publication && lsn != 0 && time) {
      return {*system_id, *publication, lsn, {ParseLsn(parts[4]), *time}};
    }
  }
  throw LogLost("the stored position is not one in a PostgreSQL log");
}

std::string LogPosition::Serialize() const {
  return fmt::format("{}:{}:{}:{}:{}:{}", kPositionVersion, place_.system_id, place_.publication,
                     FormatLsn(place_.lsn), FormatLsn(place_.last.commit_lsn),
                     place_.last.commit_time_us);
}

Error LogLost(const std::string& cause) {
  return {ErrorKind::kLogLost, cause, "none is needed: the tables are copied again"};
}

}  // namespace freshet::postgres
