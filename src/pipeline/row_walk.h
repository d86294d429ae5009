#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "pipeline/context.h"

namespace freshet {

// Goes through a table in key order, a chunk at a time, with no lock and no long transaction.
class RowWalk {
 public:
  RowWalk(Context& context, uint32_t table, Key cursor, RowFilter filter = {})
      : context_(context), table_(table), cursor_(std::move(cursor)), filter_(std::move(filter)) {}

  // Reads the next chunk and opens its window.
  void Read(size_t most_rows);
  const Window* window() const { return window_ ? &*window_ : nullptr; }

  // The chunk, and those of its rows that are still as they were read. Valid until the next Read().
  const std::vector<Row>& rows() const { return chunk_.read.rows; }
  std::vector<Row> Untouched() const;

  // Closes the window and moves the cursor past the chunk.
  void Advance();
  // Calls `use`, which must leave the database alone, and then Advance(). Meanwhile another thread
  // reads the next chunk, so there is a window() again unless the table has ended, or is busy,
  // which the next Read() then throws.
  void UseAndReadOn(const std::function<void()>& use);

  uint32_t table() const { return table_; }
  const Key& cursor() const { return cursor_; }
  bool done() const { return at_end_ && !window_; }

 private:
  struct Chunk {
    RowSet read;
    PositionPtr barrier;
    bool at_end = false;
  };

  void Fetch(const Key& after, size_t rows, Chunk& chunk) const;
  void Open();

  Context& context_;
  uint32_t table_;
  Key cursor_;
  RowFilter filter_;
  size_t most_rows_ = 0;
  std::exception_ptr refusal_;
  bool at_end_ = false;
  Chunk chunk_;
  Chunk next_;
  std::optional<Window> window_;
};

}  // namespace freshet
