// Any bytes give changes or an Error: never a crash, a hang or a huge allocation.

#include <algorithm>
#include <cstdint>

#include "sources/mysql/json_binary.h"
#include "sources/mysql/json_diff.h"
#include "sources/mysql/test_log.h"

namespace freshet::mysql::test {
namespace {

const std::vector<TestColumn>& FuzzedColumns() {
  static const std::vector<TestColumn> kColumns{
      {{"a", "tinyint"}, 1, ""},
      {{"b", "json"}, 245, "\1"},
      {{.name = "c", .data_type = "decimal", .scale = 3}, 246, "\14\3"},
      {{"d", "float"}, 4, "\4"},
      {{"e", "bit"}, 16, "\1\1"},
      {{.name = "f", .data_type = "time", .scale = 3}, 19, "\3"},
      {{.name = "g", .data_type = "datetime", .scale = 6}, 18, "\6"},
      {{.name = "h", .data_type = "timestamp", .scale = 1}, 17, "\1"},
      {{"i", "char"}, 254, "\xfe\x10"},
      {{"j", "text"}, 140, "\1"},
      {{"k", "enum"}, 254, "\xf7\1"},
      {{"l", "set"}, 254, "\xf8\1"},
      {{"m", "inet6"}, 254, "\xfe\x10"},
      {{"n", "varchar"}, 15, Number(20, 2)},
  };
  return kColumns;
}

// Leads into a transaction on a table of many types, which blind mutation would never build.
std::string Prelude(uint8_t collation) {
  const std::string members = Counted("\2" + Counted("x") + Counted("y"));
  const std::string charsets = Counted(Number(kUtf8Collation, 1) + '\2' +
                                       Number(kBinaryCollation, 1) + '\3' + Number(collation, 1));
  return FileStart() + GtidEvent(1) + Query("BEGIN") +
         TableMap(FuzzedColumns(), "t", '\5' + members + '\6' + members + '\2' + charsets);
}

// Reads the input as a type, a length and a body, again and again.
std::string AsEvents(ByteReader input) {
  std::string log;
  while (input.rest().size() >= 2) {
    const auto type = static_cast<EventType>(input.Byte());
    const size_t size = input.Byte();
    log += Bare(type, input.Bytes(std::min(size, input.rest().size())));
  }
  return log;
}

void DecodeLog(std::string_view log, Flavor flavor) {
  static const TableList kTables{MakeSchema(FuzzedColumns())};
  FakeFacts facts;
  FollowedTables tables(kTables, flavor, false, facts);
  LogDecoder decoder(flavor, tables, facts, std::nullopt);
  RowDecoder rows;
  Batch batch;
  while (decoder.Feed(log)) {
    while (!decoder.group().transaction.Deliver(rows, batch)) batch.Clear();
  }
}

void Fuzz(ByteReader input) {
  const uint8_t mode = input.Byte();
  const uint8_t choice = input.Byte();
  const Flavor flavor = mode < 128 ? Flavor::kMysql : Flavor::kMariadb;
  const std::string rest(input.rest());
  const std::string prelude = Prelude(choice % 64);
  const std::string commit = Bare(EventType::kXid, "");
  const std::string width = Number(FuzzedColumns().size(), 1);
  std::string text;
  switch (mode % 8) {
    case 0:
      DecodeLog(FileStart(choice > 127) + rest, flavor);
      break;
    case 1:
      DecodeLog(prelude + AsEvents(input) + commit, flavor);
      break;
    case 2:
      DecodeLog(prelude + Rows(EventType::kWriteRows, width + rest) + commit, flavor);
      break;
    case 3:
      DecodeLog(prelude + Rows(EventType::kPartialUpdateRows, width + rest) + commit, flavor);
      break;
    case 4:
      DecodeLog(prelude + Bare(EventType::kTableMap,
                               Number(1, 8) + Counted("db") + '\0' + Counted("t") + '\0' + rest),
                flavor);
      break;
    case 5:
      DecodeLog(prelude + Query(rest) + commit, flavor);
      break;
    case 6:
      JsonValue::Parse(rest).Print(text);
      break;
    default: {
      const std::string_view document = input.Bytes(choice);
      PrintEditedJson(document, input.rest(), text);
    }
  }
}

}  // namespace
}  // namespace freshet::mysql::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    freshet::mysql::test::Fuzz(freshet::ByteReader({reinterpret_cast<const char*>(data), size}));
  } catch (const freshet::Error& error) {
    using enum freshet::ErrorKind;
    if (error.kind() != kCorrupt && error.kind() != kLogLost) throw;
  }
  return 0;
}
