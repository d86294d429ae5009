#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "sinks/history/record.h"
#include "sinks/history/sqlite.h"

namespace freshet::history {

// The ids that a history spans.
struct Extent {
  int64_t expired_id = 0;  // `keep` has removed the events up to this one.
  int64_t last_id = 0;

  // Throws kRejected unless a follower that is at `id` can go on with no event missed. Zero stands
  // for the oldest event that is kept.
  void CheckPosition(int64_t id) const;
};

// Reads a history file, whether or not some process is writing it. For one thread at a time. A file
// that does not exist yet reads as empty. Each call sees one moment, and holds nothing afterwards.
class Reader {
 public:
  explicit Reader(std::string path) : path_(std::move(path)) {}

  // Passes the selected events to `visit` until it returns false, and returns the extent that it
  // saw. The write-ahead log cannot be reused meanwhile, so `visit` must not wait for anything.
  Extent Read(const Selection& selection, Range range, const Visitor& visit);

  Extent ReadExtent();
  bool HasTable(const std::string& table);
  // Throws kRejected for a time that `keep` has passed.
  RowState AsOf(const std::string& table, const std::string& key, int64_t time_us);
  // Of one table's operations, or with no name of all.
  Statistics Summarize(const std::string& table);

 private:
  bool Open();

  std::string path_;
  std::unique_ptr<Connection> db_;
};

}  // namespace freshet::history
