#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"

namespace freshet {

// One column of one row: a span of canonical text (docs/values.md) that something else owns, NULL,
// or one of two kinds of hole that a log can leave.
class Cell {
 public:
  // A hole about which nothing is known.
  constexpr Cell() = default;
  constexpr explicit Cell(std::string_view text)
      : data_(text.data()), size_(static_cast<uint32_t>(text.size())), state_(State::kValue) {}

  static constexpr Cell Null() { return Cell(State::kNull); }
  // A hole in an update's new row: the column kept the value that it had.
  static constexpr Cell Unchanged() { return Cell(State::kUnchanged); }

  bool has_value() const { return state_ == State::kValue; }
  bool is_null() const { return state_ == State::kNull; }
  bool is_unchanged() const { return state_ == State::kUnchanged; }
  bool is_unknown() const { return state_ == State::kUnknown; }
  bool is_hole() const { return is_unchanged() || is_unknown(); }
  std::string_view text() const { return {data_, size_}; }

  bool operator==(const Cell& other) const {
    return state_ == other.state_ && text() == other.text();
  }

 private:
  enum class State : uint8_t { kUnknown, kUnchanged, kNull, kValue };

  constexpr explicit Cell(State state) : state_(state) {}

  const char* data_ = nullptr;
  uint32_t size_ = 0;
  State state_ = State::kUnknown;
};

// A row is an array with a cell for each column of its TableSchema.
using Row = const Cell*;

// Indexes into TableSchema::columns.
using ColumnIds = std::vector<uint32_t>;

// Whole rows read from a database, and the memory that they point to.
struct RowSet {
  Arena arena;
  std::vector<Row> rows;

  void Clear() {
    arena.Clear();
    rows.clear();
  }
};

// The values of some columns of a row, none of them NULL.
using Key = std::vector<std::string>;

bool HasHole(Row row, std::span<const uint32_t> columns);
bool HasValues(Row row, std::span<const uint32_t> columns);
inline bool Differ(Row one, Row other, std::span<const uint32_t> columns) {
  return std::ranges::any_of(columns, [&](uint32_t id) { return one[id] != other[id]; });
}
Key KeyOf(Row row, std::span<const uint32_t> columns);

// Packs cells that are values or NULL into one string, equal exactly when the cells are.
void AppendPacked(Row row, std::span<const uint32_t> columns, std::string& out);
std::string Pack(Row row, std::span<const uint32_t> columns);
std::string Pack(const Key& key);

// The reverse of Pack: points `row`'s cells into `packed`. False if the bytes do not fit.
bool Unpack(std::string_view packed, std::span<const uint32_t> columns, Cell* row);

}  // namespace freshet
