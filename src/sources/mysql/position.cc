#include "sources/mysql/position.h"

#include <fmt/core.h>

#include <vector>

#include "core/text.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

constexpr std::string_view kPositionVersion = "binlog1";

[[noreturn]] void ThrowForeignPosition() {
  ThrowLogLost("the stored position is not one in a MySQL or MariaDB log");
}

template <typename Number>
Number ParsePositionNumber(std::string_view text) {
  const std::optional<Number> number = ParseNumber<Number>(text);
  if (!number) ThrowForeignPosition();
  return *number;
}

std::string SerializeCursor(const Cursor& cursor) {
  const Place& place = cursor.place;
  return fmt::format("{};{};{};{};{};{};{};{};{:d};{:d}", cursor.server, cursor.gtids.ToString(),
                     Hex(place.file), place.offset.file_number, place.offset.byte,
                     place.file_created, place.recent_bytes, place.recent_digest, cursor.by_gtid,
                     cursor.trusts_catalog);
}

Cursor ParseCursor(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, ';');
  if (parts.size() != 10) ThrowForeignPosition();
  Cursor cursor{.server = std::string(parts[0]),
                .place = {.file = FromHex(parts[2]),
                          .offset = {ParsePositionNumber<uint64_t>(parts[3]),
                                     ParsePositionNumber<uint64_t>(parts[4])},
                          .file_created = ParsePositionNumber<uint32_t>(parts[5]),
                          .recent_bytes = ParsePositionNumber<uint32_t>(parts[6]),
                          .recent_digest = ParsePositionNumber<uint32_t>(parts[7])},
                .by_gtid = parts[8] == "1",
                .trusts_catalog = parts[9] == "1"};
  try {
    cursor.gtids = GtidSet::Parse(parts[1]);
  } catch (const Error&) {
    ThrowForeignPosition();
  }
  return cursor;
}

}  // namespace

LogOffset LogOffset::Of(std::string_view file, uint64_t byte) {
  const std::optional<uint64_t> number = ParseNumber<uint64_t>(file.substr(file.rfind('.') + 1));
  if (!number) ThrowCorrupt("a file name that does not end in a number");
  return {*number, byte};
}

BinlogPosition BinlogPosition::Parse(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '|');
  if (parts.size() < 2 || parts.size() > 3 || parts[0] != kPositionVersion) ThrowForeignPosition();
  if (parts.size() == 2) return BinlogPosition(ParseCursor(parts[1]));
  return BinlogPosition(ParseCursor(parts[1]), ParseCursor(parts[2]));
}

bool BinlogPosition::Covers(const Position& barrier) const {
  const Cursor& end = dynamic_cast<const BinlogPosition&>(barrier).cursor_;
  return cursor_.server == end.server && cursor_.place.offset >= end.place.offset;
}

std::string BinlogPosition::Serialize() const {
  std::string text = fmt::format("{}|{}", kPositionVersion, SerializeCursor(cursor_));
  if (replay_from_) text.append("|").append(SerializeCursor(*replay_from_));
  return text;
}

std::string BinlogPosition::Describe() const {
  if (cursor_.place.file.empty()) return cursor_.gtids.ToString();
  return fmt::format("{}:{}", cursor_.place.file, cursor_.place.offset.byte);
}

}  // namespace freshet::mysql
