#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "sources/mysql/detail.h"
#include "sources/mysql/gtid.h"
#include "sources/mysql/row_decoder.h"
#include "sources/mysql/tokenizer.h"

// The layouts of binary log events. Parsers throw kCorrupt, and their results point into the event.
namespace freshet::mysql {

enum class EventType : uint8_t {
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntvar = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRand = 13,
  kUserVar = 14,
  kFormatDescription = 15,
  kXid = 16,
  kBeginLoadQuery = 17,
  kExecuteLoadQuery = 18,
  kTableMap = 19,
  kWriteRowsV1 = 23,
  kUpdateRowsV1 = 24,
  kDeleteRowsV1 = 25,
  kIncident = 26,
  kHeartbeat = 27,
  kIgnorable = 28,
  kRowsQuery = 29,
  kWriteRows = 30,
  kUpdateRows = 31,
  kDeleteRows = 32,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdateRows = 39,
  kPayload = 40,
  kTaggedGtid = 42,
  // MariaDB's own.
  kAnnotateRows = 160,
  kBinlogCheckpoint = 161,
  kMariadbGtid = 162,
  kGtidList = 163,
  kStartEncryption = 164,
  kCompressedQuery = 165,
  kCompressedWriteRowsV1 = 166,
  kCompressedUpdateRowsV1 = 167,
  kCompressedDeleteRowsV1 = 168,
};

struct Event {
  static constexpr size_t kHeaderBytes = 19;
  static constexpr uint16_t kUsesTemporaryTable = 0x04;
  static constexpr uint16_t kArtificial = 0x20;  // Made for this connection; not in the file.
  static constexpr uint16_t kMayBeIgnored = 0x80;

  EventType type = EventType::kIgnorable;
  bool nested = false;  // It came out of a compressed transaction.
  uint16_t flags = 0;
  uint32_t timestamp = 0;
  uint32_t server_id = 0;
  uint32_t size = 0;
  uint32_t end_offset = 0;  // Modulo 4 GB; 0 if the server does not say.
  uint32_t crc = 0;         // Of the event, whether or not the log has checksums.
  std::string_view body;
};

Event ParseEventHeader(std::string_view bytes);

// Whether an event has no bearing on rows or on where transactions end.
bool IsInert(const Event& event);

// Returns whether the event also stands for BEGIN.
bool ParseGtidEvent(const Event& event, Gtid& gtid);

// When the transaction was first committed, on whichever server: microseconds since 1970.
int64_t ParseCommitTime(const Event& gtid_event);

struct QueryEvent {
  uint32_t thread = 0;
  std::string_view variables;
  std::string_view database;
  std::string_view sql;  // Compressed in a kCompressedQuery.
};

QueryEvent ParseQueryEvent(const Event& event);

// The state of the connection that ran a statement.
struct QueryContext {
  Dialect dialect;
  std::optional<uint32_t> collation_id;  // Of the statement's text.
  // MySQL lists every database that the statement wrote to, through triggers and functions too.
  std::optional<std::vector<std::string_view>> written_databases;
};

QueryContext ParseQueryContext(std::string_view variables, Flavor flavor);

struct RowsEvent {
  uint64_t table_id = 0;
  bool ends_statement = false;
  RowsHeader header;  // Without its layout.
  std::string_view body;
};

// Nothing if the event is of another type.
std::optional<RowsEvent> ParseRowsEvent(const Event& event);

}  // namespace freshet::mysql
