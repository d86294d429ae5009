#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/batch.h"
#include "sources/mysql/gtid.h"

namespace freshet::mysql {

// Orders the bytes of one server's log.
struct LogOffset {
  uint64_t file_number = 0;
  uint64_t byte = 0;

  // Throws kCorrupt if `file` does not end in a number.
  static LogOffset Of(std::string_view file, uint64_t byte);

  auto operator<=>(const LogOffset&) const = default;
};

// A place between two events, with evidence of the history that it belongs to. A server starts a
// new file whenever it starts, so after a restore the file is missing, too short, or of another
// age. The recent events tell apart files of the same second, and machines restored while running.
struct Place {
  std::string file;
  LogOffset offset;
  uint32_t file_created = 0;
  uint32_t recent_bytes = 0;  // How far before `offset` the events in the digest start.
  uint32_t recent_digest = 0;

  auto operator<=>(const Place& other) const { return offset <=> other.offset; }
};

// How far a reader has come: by place for the same server, which is quick, and by GTID for others.
struct Cursor {
  std::string server;
  Place place;
  GtidSet gtids;
  // After a failover, transactions in `gtids` may still lie beyond `place`.
  bool by_gtid = false;
  // Statements were judged by a catalog that may be newer than they are. See LiveFacts.
  bool trusts_catalog = false;
};

class BinlogPosition final : public Position {
 public:
  // `replay_from` is before the oldest XA transaction that is prepared and not yet decided.
  explicit BinlogPosition(Cursor cursor, std::optional<Cursor> replay_from = std::nullopt)
      : cursor_(std::move(cursor)), replay_from_(std::move(replay_from)) {}

  // Throws kLogLost for text that Serialize() did not write.
  static BinlogPosition Parse(std::string_view text);

  const Cursor& cursor() const { return cursor_; }
  const std::optional<Cursor>& replay_from() const { return replay_from_; }

  // Never true of a barrier from another server.
  bool Covers(const Position& barrier) const override;
  std::string Serialize() const override;
  std::string Describe() const override;

 private:
  Cursor cursor_;
  std::optional<Cursor> replay_from_;
};

}  // namespace freshet::mysql
