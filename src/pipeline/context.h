#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/source.h"
#include "pipeline/stage.h"
#include "pipeline/window.h"
#include "sinks/sink.h"
#include "views/plan.h"

namespace freshet {

// How many rows of a table to ask for at once, so that a read stays near kBytes.
class ReadSizer {
 public:
  static constexpr size_t kBytes = size_t{2} << 20;
  // Redis serves nobody else while it stores a read's rows, but it does while they are compared.
  static constexpr size_t kMostStored = 4096;
  static constexpr size_t kMostCompared = 16384;

  explicit ReadSizer(size_t tables) : rows_(tables, kFirstRows) {}

  size_t rows(uint32_t table, size_t most = kMostStored) const {
    return std::min(rows_[table], most);
  }

  void Learn(uint32_t table, const RowSet& read) {
    if (read.rows.empty()) return;
    const size_t fitting = kBytes * read.rows.size() / (read.arena.used_bytes() + 1);
    rows_[table] = std::clamp<size_t>(fitting, 1, std::min(kMostCompared, 8 * rows_[table]));
  }

 private:
  static constexpr size_t kFirstRows = 64;

  std::vector<size_t> rows_;
};

// What the parts of a running pipeline share. All of them run on its thread.
struct Context {
  const Plan& plan;
  Database& database;
  Sink& sink;
  Windows& windows;
  Stage& stage;
  ReadSizer sizer{plan.tables.size()};
};

// Work that reads the database beside the stream, through a Window. Both calls return whether they
// did anything. If Begin throws, the job is as it was, and may be tried again.
class Job {
 public:
  virtual ~Job() = default;

  // Makes the next read, unless one is waiting for its barrier.
  virtual bool Begin() = 0;
  // Uses the read if `position` has passed its barrier.
  virtual bool Finish(const Position* position) = 0;
};

}  // namespace freshet
