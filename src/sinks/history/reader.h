#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "sinks/history/record.h"
#include "sinks/history/sqlite.h"

namespace freshet::history {

// Where a follower is: after that event of that file. An id of zero stands for the oldest event
// that is kept, and a file of zero for whichever there is.
struct Place {
  int64_t id = 0;
  int64_t file = 0;

  // As the id of a server-sent event: `<id>@<file>`. Parse() also takes the id alone.
  std::string Text() const;
  static std::optional<Place> Parse(std::string_view text);
};

// The ids that a history spans.
struct Extent {
  int64_t expired_id = 0;  // `keep` has removed the events up to this one.
  int64_t last_id = 0;
  int64_t file = 0;  // Zero until there is one.

  // Throws kRejected unless a follower can go on from there with no event missed.
  void Check(const Place& place) const;
};

// Reads a history file, whether or not some process is writing it. For one thread at a time. A file
// that does not exist yet reads as empty. Each call sees one moment, and holds nothing afterwards.
class Reader {
 public:
  // Rows come without the columns that `rules` exclude, also if they were written before that.
  Reader(std::string path, const std::vector<TableRule>& rules);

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
  std::map<std::string, std::vector<std::string>, std::less<>> excluded_;  // Quoted, by table.
  std::unique_ptr<Connection> db_;
};

}  // namespace freshet::history
