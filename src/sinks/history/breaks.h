#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "sinks/history/file.h"

// The places in a table's history where a row's last event no longer tells how the row is.
namespace freshet::history {

struct Break {
  enum class Kind : uint8_t { kStart, kGap, kTruncate, kSnapshot };

  Kind kind = Kind::kStart;
  int64_t event = 0;     // It lies just after this id, which for a gap or a truncate is its own.
  int64_t since_us = 0;  // The latest time that the history had reached before it.
  int64_t time_us = 0;
  bool settled = false;  // Every row that it left has had an event since, before the next break.
};

// Each is at the end of the history, as `state` has it. A gap's or truncate's event comes first.
void AddBreak(Connection& db, const State& state, std::string_view table, Break::Kind kind,
              int64_t time_us);
void BeginSnapshot(Connection& db, const State& state, std::string_view table, int64_t time_us);
void EndSnapshot(Connection& db, const State& state, std::string_view table);

// Oldest first.
std::vector<Break> ReadBreaks(Connection& db, std::string_view table);
// Events up to this id say nothing sure of the table's rows now.
int64_t LastDoubtfulId(Connection& db, std::string_view table);

// Throws kRejected for a time that `keep` has passed.
RowState RowAsOf(Connection& db, std::string_view table, std::string_view key, int64_t time_us);

// The row by its last event with an id in `range` and a time up to `time_us`, expired or not.
RowState LastState(Connection& db, std::string_view table, std::string_view key, Range range,
                   int64_t time_us);

}  // namespace freshet::history
