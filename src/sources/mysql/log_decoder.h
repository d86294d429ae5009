#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sources/mysql/event_framer.h"
#include "sources/mysql/followed_tables.h"
#include "sources/mysql/position.h"
#include "sources/mysql/statement.h"
#include "sources/mysql/transaction.h"

namespace freshet::mysql {

// A stretch of the log after which a reader can stop: a transaction, or an event between two.
struct Group {
  enum class Ending : uint8_t { kCommit, kXaPrepare, kXaCommit, kXaRollback };

  Gtid gtid;
  Origin commit;  // Without its text. Only for a reader with events.
  Ending ending = Ending::kCommit;
  std::string xa_name;
  bool has_ddl = false;
  bool removes_code = false;    // As in Statement.
  bool lacks_metadata = false;  // It has no GTID, or rows without column names.
  Transaction transaction;
};

// Turns the bytes of a binary log into groups. Owns no socket or clock. Throws kCorrupt for what
// it cannot decode and kLogLost for a log of another history; after either it is not usable.
class LogDecoder {
 public:
  // `tables` and `facts` must outlive this object. With `resume_at`, the stream must start with
  // that place's recent events, which are checked and skipped.
  LogDecoder(Flavor flavor, FollowedTables& tables, ServerFacts& facts,
             std::optional<Place> resume_at);

  // Takes bytes off `input` until a group is whole, and returns whether one is. The first group is
  // empty, and shows where the stream starts.
  bool Feed(std::string_view& input);

  // The server has not restarted since it began this file, so this and each later one must end by
  // naming the next. If one does not, the log was reset under the reader.
  void ExpectRotationFrom(uint64_t file_number) { rotates_from_ = file_number; }

  // After Feed() has returned true, and until it is called again.
  Group& group() { return group_; }
  const Place& place() const { return place_; }

 private:
  enum class State : uint8_t {
    kBetween,
    kNamed,  // After a GTID, with no BEGIN: the next statement is the whole transaction.
    kOpen,
    kEnded,
  };

  // The events from some offset up to the current place.
  struct Stretch {
    uint64_t start = 0;
    uint32_t digest = 0;
  };

  void StartGroup();
  bool OnStreamEvent(const Event& event);
  bool OnFormatDescription(const Event& event);
  bool OnHeartbeat(const Event& event);
  bool OnKnownEvent(const Event& event, const Place& expected);
  void MovePast(const Event& event);
  void JumpTo(uint64_t byte);

  void OnContent(const Event& event);
  void OnGtid(const Event& event);
  void OnTableMap(const Event& event);
  void OnRows(RowsEvent rows);
  void OnQuery(const Event& event);
  void OnStatement(const Statement& statement, const QueryContext& context);
  void OnWrite(const Statement& statement, const QueryContext& context);
  void OnXaPrepare(const Event& event);

  Flavor flavor_;
  FollowedTables* tables_;
  ServerFacts* facts_;
  std::optional<Place> resume_at_;  // Until it has been checked.
  EventFramer framer_;
  Place place_;
  // The place takes its digest from the longer, which the shorter replaces once it is long enough.
  Stretch longer_;
  Stretch shorter_;
  Place next_file_;  // As the last rotate event gave it.
  uint64_t rotates_from_ = UINT64_MAX;
  bool rotated_ = false;  // The current file has named the next.
  State state_ = State::kBetween;
  bool returned_ = false;
  Group group_;
  std::vector<std::pair<uint64_t, const Layout*>> mapped_;  // The current statement's tables.
};

}  // namespace freshet::mysql
