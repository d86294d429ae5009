#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/batch.h"

namespace freshet {

class Windows;

// What makes a database read safe beside the stream. The read happens between two batches, so it
// sees all that the stream has applied; a barrier is taken after it. Once the stream has passed the
// barrier, whatever it did not touch meanwhile is exactly as it was read.
//
// A window watches the rows of one table by packed key, or else the sink's keys.
class Window {
 public:
  enum class Fate : uint8_t { kUntouched, kStale, kWritten };
  static constexpr uint32_t kKeys = UINT32_MAX;

  // It watches any `rows` by the columns `key`; both must outlive it. They are indexed only if the
  // stream touches their table.
  Window(Windows& windows, uint32_t table, PositionPtr barrier,
         const std::vector<Row>* rows = nullptr, const ColumnIds* key = nullptr);
  ~Window();
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  // Returns a number for fate(), counted from 0; the same number for the same name.
  size_t Watch(const std::string& name);
  Fate fate(size_t number) const { return fates_[number]; }
  std::vector<Row> UntouchedRows() const;

  // With no position there is no stream, and so nothing to wait for.
  bool Passed(const Position* position) const {
    return position == nullptr || position->Covers(*barrier_);
  }

  const PositionPtr& barrier() const { return barrier_; }

  // Cascades reach rows through links, which a row that has only been read does not have yet.
  bool saw_cascade() const { return overflowed_ || !cascades_.empty(); }
  bool SawCascade(const std::string& link_prefix) const {
    return overflowed_ || cascades_.contains(link_prefix);
  }

 private:
  friend class Windows;

  Fate* Find(std::string_view name);

  Windows& windows_;
  uint32_t table_;
  PositionPtr barrier_;
  const std::vector<Row>* rows_;
  const ColumnIds* key_;
  std::vector<size_t> row_numbers_;
  absl::flat_hash_map<std::string, size_t> numbers_;
  std::vector<Fate> fates_;
  absl::flat_hash_set<std::string> cascades_;
  bool overflowed_ = false;
};

// The open windows, which the stream tells what it touches.
class Windows {
 public:
  bool Watches(uint32_t table) const;
  bool Watches(uint32_t table, std::string_view name) const;
  void Note(uint32_t table, std::string_view name, Window::Fate fate);
  void NoteCascade(uint32_t table, const std::string& link_prefix);

 private:
  friend class Window;

  std::vector<Window*> open_;
};

}  // namespace freshet
