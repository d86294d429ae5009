#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "config/config.h"
#include "sinks/history/record.h"
#include "sinks/history/sqlite.h"

// The history's file and its schema, which docs/history.md describes.
namespace freshet::history {

std::string PathOf(const Config& config);

// Null if there is no history yet. Throws kConfig for a file of another format.
std::unique_ptr<Connection> OpenExisting(const std::string& path);
std::unique_ptr<Connection> OpenOrCreate(const std::string& path);

// The one row of the table `state`.
struct State {
  int64_t last_id = 0;         // Ids are never used again.
  int64_t expired_id = 0;      // `keep` has removed the events up to this one,
  int64_t expired_us = 0;      // of which this is the latest time.
  int64_t latest_time_us = 0;  // Of any event but a gap.
  int64_t recent_keys = 0;     // The size of that table.
  int64_t sweep_hash = 0;      // Where the next move out of it starts.
  int64_t file = 0;            // Random, and never zero: it tells this file's ids from another's.

  static State Read(Connection& db);
  void Write(Connection& db) const;
};

// From a row of `SELECT * FROM events`, whose text it points to.
Record RecordOf(const Rows& rows);

}  // namespace freshet::history
