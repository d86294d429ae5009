#include "sinks/history/breaks.h"

#include <fmt/core.h>

#include <algorithm>

#include "sinks/history/row_index.h"
#include "sinks/history/text.h"

namespace freshet::history {
namespace {

constexpr std::array<std::string_view, 4> kBreakNames{"start", "gap", "truncate", "snapshot"};

// The row's first event after a break shows what the break left, unless the log omitted it.
// Returns false if nothing does.
bool StateAfterBreak(Connection& db, std::string_view table, std::string_view key, const Break& at,
                     int64_t before, RowState& state) {
  if (at.kind == Break::Kind::kTruncate) {
    state = {.event = at.event};
    return true;
  }
  const bool has_event = !VisitRow(db, table, key, {at.event, before}, [&](const Record& next) {
    const bool arrives = next.moved && next.key == key;
    const std::string_view row = next.op == Operation::kSnapshot ? next.after : next.before;
    state = {.row = std::string(arrives ? "" : row), .event = next.id};
    return false;
  });
  if (!has_event && at.settled) state = {};
  return has_event || at.settled;
}

}  // namespace

void AddBreak(Connection& db, const State& state, std::string_view table, Break::Kind kind,
              int64_t time_us) {
  db.Run("INSERT INTO breaks (table_name, kind, event, since_us, time_us) VALUES (?, ?, ?, ?, ?)",
         table, kBreakNames.at(static_cast<size_t>(kind)), state.last_id, state.latest_time_us,
         time_us);
}

void BeginSnapshot(Connection& db, const State& state, std::string_view table, int64_t time_us) {
  const std::vector<Break> breaks = ReadBreaks(db, table);
  if (breaks.empty() || breaks.back().settled || breaks.back().kind == Break::Kind::kTruncate) {
    AddBreak(db, state, table, Break::Kind::kSnapshot, time_us);
  }
  db.Run(
      "UPDATE breaks SET snapshot = 'begun' "
      "WHERE id = (SELECT max(id) FROM breaks WHERE table_name = ?)",
      table);
}

void EndSnapshot(Connection& db, const State& state, std::string_view table) {
  db.Run(
      "UPDATE breaks SET snapshot = 'ended', snapshot_end = ? "
      "WHERE id = (SELECT max(id) FROM breaks WHERE table_name = ?) AND snapshot = 'begun'",
      state.last_id, table);
}

std::vector<Break> ReadBreaks(Connection& db, std::string_view table) {
  std::vector<Break> breaks;
  for (Rows rows = db.Query("SELECT kind, event, since_us, time_us, snapshot_end FROM breaks "
                            "WHERE table_name = ? ORDER BY id",
                            table);
       rows.Next();) {
    const auto* const kind = std::ranges::find(kBreakNames, rows.Text(0));
    breaks.push_back({static_cast<Break::Kind>(kind - kBreakNames.begin()), rows.Integer(1),
                      rows.Integer(2), rows.Integer(3), !rows.IsNull(4)});
  }
  return breaks;
}

int64_t LastDoubtfulId(Connection& db, std::string_view table) {
  return db.Integer(
      "SELECT event FROM breaks WHERE table_name = ? AND kind != 'snapshot' ORDER BY id DESC",
      table);
}

RowState LastState(Connection& db, std::string_view table, std::string_view key, Range range,
                   int64_t time_us) {
  RowState state;
  range.newest_first = true;
  const bool none = VisitRow(db, table, key, range, [&](const Record& record) {
    if (record.time_us > time_us) return true;
    state = {.row = std::string(record.Leaves(key)), .event = record.id};
    return false;
  });
  if (!none) return state;
  Rows rows =
      db.Query("SELECT after, event FROM baseline WHERE table_name = ? AND key = ? AND event > ?",
               table, key, range.after);
  if (rows.Next()) state = {.row = std::string(rows.Text(0)), .event = rows.Integer(1)};
  return state;
}

RowState RowAsOf(Connection& db, std::string_view table, std::string_view key, int64_t time_us) {
  const State file = State::Read(db);
  if (file.expired_id > 0 && time_us < file.expired_us) {
    throw Error(ErrorKind::kRejected,
                fmt::format("the history reaches back only to {}", TimeText(file.expired_us)),
                "ask for a later time; raise `keep` to hold more from now on");
  }
  // Times need not rise with ids, so this only bounds the walk through a much-changed row.
  const int64_t last_id =
      db.Integer("SELECT max(last_event) FROM zones WHERE table_name = ? AND min_time_us <= ?",
                 table, time_us);
  RowState state = LastState(db, table, key, {.before = last_id + 1}, time_us);

  const std::vector<Break> breaks = ReadBreaks(db, table);
  auto next = breaks.end();  // The first that is later than both the time and the row's event.
  while (next != breaks.begin() && next[-1].time_us > time_us && next[-1].event >= state.event) {
    --next;
  }
  if (next == breaks.begin()) {
    if (state.event == 0) state.doubt = "the table's history had not begun";
    return state;
  }
  const Break& last = next[-1];
  const int64_t before = next == breaks.end() ? kLatest : next->event + 1;
  if (state.event <= last.event && !StateAfterBreak(db, table, key, last, before, state)) {
    if (last.kind == Break::Kind::kStart) state.doubt = "no snapshot has covered the row";
    if (last.kind == Break::Kind::kGap) {
      state.doubt = fmt::format("the row has had no event since the gap at event {}", last.event);
    }
  }
  for (; next != breaks.end() && next->since_us < time_us; ++next) {
    if (next->kind != Break::Kind::kGap) continue;
    state.doubt = fmt::format("the time may lie in the gap at event {}", next->event);
    break;
  }
  return state;
}

}  // namespace freshet::history
