#pragma once

#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "core/source.h"
#include "core/time.h"

namespace freshet::gateway {

// Database::Lookup() for a thread that has others to serve, and so cannot wait for a database that
// hangs. For that one thread.
class TimedLookup {
 public:
  explicit TimedLookup(Source& source) : source_(source) {}

  // Null if the query fails or takes too long. After that it waits only briefly, or not at all,
  // until one has succeeded.
  std::unique_ptr<RowSet> Run(std::shared_ptr<const TableSchema> table, const ColumnIds& columns,
                              std::vector<Key> keys);

  // Why the last Run() gave nothing.
  const Error& failure() const { return failure_.value(); }

 private:
  std::unique_ptr<RowSet> Await(Clock::duration patience);

  Source& source_;
  std::unique_ptr<Database> database_;  // The query's, while there is one.
  std::optional<Error> failure_;
  Clock::time_point rest_until_;
  std::future<std::unique_ptr<RowSet>> query_;
};

}  // namespace freshet::gateway
