#include "sources/mysql/start_at.h"

#include <fmt/core.h>

#include "core/text.h"
#include "sources/mysql/log_reader.h"
#include "sources/mysql/log_skimmer.h"
#include "sources/mysql/server_state.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

constexpr uint64_t kFileStart = 4;

Cursor AfterGtids(const Endpoint& endpoint, const std::string& text) {
  Cursor cursor{.gtids = GtidSet::Parse(text), .by_gtid = true};
  // Debezium leaves out what was committed before it first started.
  cursor.gtids.ExtendToFirst();
  OpenBinlog(endpoint, {}, BinlogPosition(cursor));  // Throws if the log cannot go on from it.
  return cursor;
}

GtidSet GtidsBeforeFile(Connection& connection, const std::string& file) {
  if (connection.flavor() == Flavor::kMariadb) {
    return GtidSet::Parse(connection.QueryValue(
        fmt::format("SELECT BINLOG_GTID_POS({}, {})", TextLiteral(file), kFileStart)));
  }
  // The grammar takes only a plain string. The server has just sent this file, so it is a name.
  if (file.find_first_of("'\\") != std::string::npos) ThrowLogLost("no file has that name");
  for (const TextRow& event :
       connection.Query(fmt::format("SHOW BINLOG EVENTS IN '{}' LIMIT 2", file))) {
    if (event.at(2) == "Previous_gtids") return GtidSet::Parse(event.at(5));
  }
  return {};
}

Cursor AtOffset(const Endpoint& endpoint, Connection& connection, const std::string& file,
                uint64_t byte) {
  const LogOffset wanted = LogOffset::Of(file, byte);
  if (wanted > ReadEndOfLog(connection).offset) ThrowLogLost("the log ends before it");
  LogSkimmer log(endpoint, connection, {file, LogOffset::Of(file, kFileStart)});
  Cursor cursor{ReadServerIdentity(connection), log.place(), GtidsBeforeFile(connection, file)};
  while (cursor.place.offset < wanted) {
    const Gtid& gtid = log.Next().gtid;
    if (log.place().file != file) ThrowLogLost("the file ends before it");
    if (log.place().offset > wanted) break;
    cursor.place = log.place();
    cursor.gtids.Add(gtid);
  }
  return cursor;
}

}  // namespace

Cursor FindNamedPlace(const Endpoint& endpoint, Connection& connection, const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::optional<uint64_t> byte = ParseNumber<uint64_t>(text.substr(colon + 1));
  const bool names_file = byte && colon != std::string::npos && text.find('.') < colon;
  try {
    return names_file ? AtOffset(endpoint, connection, text.substr(0, colon), *byte)
                      : AfterGtids(endpoint, text);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kLogLost && error.kind() != ErrorKind::kCorrupt) throw;
    const bool malformed = error.kind() == ErrorKind::kCorrupt;
    throw Error(ErrorKind::kConfig,
                fmt::format("cannot start at {}: {}", Printable(text),
                            malformed ? "it is no place in a binary log" : error.cause()),
                "set `start_at` to a GTID set or a file:position that the server's log still has, "
                "or remove it to start with a snapshot");
  }
}

}  // namespace freshet::mysql
