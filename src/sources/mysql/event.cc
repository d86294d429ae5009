#include "sources/mysql/event.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

// The low bits of the first byte that are set say how many bytes follow.
uint64_t ReadVarlen(ByteReader& reader) {
  const auto more = static_cast<size_t>(std::countr_one(ByteReader(reader.rest()).Byte()));
  if (more < 8) return reader.LittleEndian(more + 1) >> (more + 1);
  reader.Byte();
  return reader.LittleEndian(8);
}

// A message of numbered fields, of which the first four name the transaction.
void ParseTaggedGtid(ByteReader& reader, Gtid& gtid) {
  const auto expect_field = [&](uint64_t id) {
    if (ReadVarlen(reader) != id) ThrowCorrupt("a malformed tagged GTID");
  };
  for (int i = 0; i < 3; ++i) ReadVarlen(reader);  // Version, size, last required field.
  expect_field(0);
  ReadVarlen(reader);
  expect_field(1);
  gtid.source.clear();
  for (int i = 0; i < 16; ++i) gtid.source += static_cast<char>(ReadVarlen(reader));
  expect_field(2);
  gtid.number = ReadVarlen(reader) >> 1;  // The lowest bit is the sign.
  expect_field(3);
  gtid.source += reader.Bytes(ReadVarlen(reader));
}

std::optional<std::vector<std::string_view>> ReadDatabaseList(ByteReader& reader) {
  constexpr uint8_t kMaxListed = 16;
  const uint8_t count = reader.Byte();
  if (count == 0 || count > kMaxListed) return std::nullopt;
  std::vector<std::string_view> names(count);
  for (std::string_view& name : names) name = reader.Terminated();
  return names;
}

Dialect DialectOf(uint64_t sql_mode, Flavor flavor) {
  const auto has = [&](int bit) { return ((sql_mode >> bit) & 1) != 0; };
  const bool mariadb = flavor == Flavor::kMariadb;
  return {.ansi_quotes = has(2),
          .backslash_escapes = !has(20),
          .bracket_quotes = mariadb && has(10),
          .mariadb_comments = mariadb};
}

}  // namespace

Event ParseEventHeader(std::string_view bytes) {
  ByteReader reader(bytes);
  Event event;
  event.timestamp = static_cast<uint32_t>(reader.LittleEndian(4));
  event.type = static_cast<EventType>(reader.Byte());
  event.server_id = static_cast<uint32_t>(reader.LittleEndian(4));
  event.size = static_cast<uint32_t>(reader.LittleEndian(4));
  event.end_offset = static_cast<uint32_t>(reader.LittleEndian(4));
  event.flags = static_cast<uint16_t>(reader.LittleEndian(2));
  if (event.size < Event::kHeaderBytes || event.size > kMaxEventBytes) {
    ThrowCorrupt("an event of impossible size");
  }
  return event;
}

bool IsInert(const Event& event) {
  using enum EventType;
  static constexpr std::array kInert{kStop,
                                     kIntvar,
                                     kAppendBlock,
                                     kDeleteFile,
                                     kRand,
                                     kUserVar,
                                     kBeginLoadQuery,
                                     kIgnorable,
                                     kRowsQuery,
                                     kPreviousGtids,
                                     kViewChange,
                                     kPayload,
                                     kTransactionContext,
                                     kGtidList,
                                     kAnnotateRows,
                                     kStartEncryption,
                                     kBinlogCheckpoint};
  return (event.flags & Event::kMayBeIgnored) != 0 || std::ranges::count(kInert, event.type) > 0;
}

bool ParseGtidEvent(const Event& event, Gtid& gtid) {
  ByteReader reader(event.body);
  gtid.server_id.reset();
  if (event.type == EventType::kMariadbGtid) {
    constexpr uint8_t kStandalone = 1;
    gtid.number = reader.LittleEndian(8);
    std::array<char, 10> domain{};
    char* const begin = domain.data();
    gtid.source.assign(begin, std::to_chars(begin, begin + 10, reader.LittleEndian(4)).ptr);
    gtid.server_id = event.server_id;
    return (reader.Byte() & kStandalone) == 0;
  }
  if (event.type == EventType::kTaggedGtid) {
    ParseTaggedGtid(reader, gtid);
  } else {
    reader.Byte();
    gtid.source = reader.Bytes(16);
    gtid.number = event.type == EventType::kGtid ? reader.LittleEndian(8) : 0;
  }
  return false;
}

// MySQL gives the time on this server, and then the original one if that differs.
int64_t ParseCommitTime(const Event& gtid_event) {
  constexpr size_t kTimesAt = 42;
  constexpr size_t kTimeBytes = 7;
  constexpr uint64_t kOriginalFollows = uint64_t{1} << 55;
  constexpr uint64_t kOwnTimeField = 6;
  constexpr uint64_t kOriginalTimeField = 7;
  uint64_t time_us = uint64_t{gtid_event.timestamp} * 1'000'000;
  ByteReader reader(gtid_event.body);
  if (gtid_event.type == EventType::kTaggedGtid) {
    Gtid skipped;
    ParseTaggedGtid(reader, skipped);
    while (!reader.empty()) {
      const uint64_t field = ReadVarlen(reader);
      if (field > kOriginalTimeField) break;
      const uint64_t value = ReadVarlen(reader);
      if (field >= kOwnTimeField) time_us = value;
    }
  } else if (gtid_event.type == EventType::kGtid && reader.rest().size() >= kTimesAt + kTimeBytes) {
    reader.Bytes(kTimesAt);
    time_us = reader.LittleEndian(kTimeBytes);
    if ((time_us & kOriginalFollows) != 0) time_us = reader.LittleEndian(kTimeBytes);
  }
  return static_cast<int64_t>(time_us);
}

QueryEvent ParseQueryEvent(const Event& event) {
  ByteReader reader(event.body);
  QueryEvent query{.thread = static_cast<uint32_t>(reader.LittleEndian(4))};
  reader.Bytes(4);  // Duration.
  const uint8_t database_bytes = reader.Byte();
  reader.Bytes(2);  // Error code.
  const uint64_t variable_bytes = reader.LittleEndian(2);
  if (event.type == EventType::kExecuteLoadQuery) reader.Bytes(13);
  query.variables = reader.Bytes(variable_bytes);
  query.database = reader.Bytes(database_bytes);
  reader.Byte();
  query.sql = reader.rest();
  return query;
}

// Variables have no common length field, so the first unknown one ends the list. Servers write
// those that matter here first.
QueryContext ParseQueryContext(std::string_view variables, Flavor flavor) {
  QueryContext context{.dialect = DialectOf(0, flavor)};
  for (ByteReader reader(variables); !reader.empty();) {
    switch (reader.Byte()) {
      case 0:   // Flags.
      case 3:   // Auto-increment.
      case 10:  // Size on the source.
        reader.Bytes(4);
        break;
      case 1:
        context.dialect = DialectOf(reader.LittleEndian(8), flavor);
        break;
      case 4:
        context.collation_id = static_cast<uint32_t>(reader.LittleEndian(2));
        reader.Bytes(4);
        break;
      case 5:  // Time zone.
      case 6:  // Catalog.
        reader.Bytes(reader.Byte());
        break;
      case 7:  // Locale.
      case 8:  // The database's collation.
        reader.Bytes(2);
        break;
      case 9:  // Tables of a multi-table update.
        reader.Bytes(8);
        break;
      case 11:  // User and host.
        reader.Bytes(reader.Byte());
        reader.Bytes(reader.Byte());
        break;
      case 12:
        context.written_databases = ReadDatabaseList(reader);
        return context;
      default:
        return context;
    }
  }
  return context;
}

std::optional<RowsEvent> ParseRowsEvent(const Event& event) {
  using enum EventType;
  constexpr uint64_t kStatementEnd = 1;
  constexpr uint64_t kNoForeignKeyChecks = 2;
  RowsEvent rows;
  const EventType type = event.type;
  if (type == kWriteRows || type == kWriteRowsV1 || type == kCompressedWriteRowsV1) {
    rows.header.op = Op::kInsert;
  } else if (type == kDeleteRows || type == kDeleteRowsV1 || type == kCompressedDeleteRowsV1) {
    rows.header.op = Op::kDelete;
  } else if (type == kUpdateRows || type == kUpdateRowsV1 || type == kCompressedUpdateRowsV1 ||
             type == kPartialUpdateRows) {
    rows.header.op = Op::kUpdate;
  } else {
    return std::nullopt;
  }
  rows.header.compressed = type >= kCompressedWriteRowsV1;
  rows.header.json_edits = type == kPartialUpdateRows;

  ByteReader reader(event.body);
  rows.table_id = reader.LittleEndian(6);
  const uint64_t flags = reader.LittleEndian(2);
  rows.ends_statement = (flags & kStatementEnd) != 0;
  rows.header.cascades = (flags & kNoForeignKeyChecks) == 0;
  if (type >= kWriteRows && type <= kPartialUpdateRows) {
    reader.Bytes(reader.LittleEndian(2) - 2);  // Extra data, whose length counts itself.
  }
  rows.body = reader.rest();
  return rows;
}

}  // namespace freshet::mysql
