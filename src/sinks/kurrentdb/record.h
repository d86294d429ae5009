#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sinks/kurrentdb/store.h"

namespace freshet::kurrentdb {

// What an event's metadata says for Freshet's own use, so that a replay can tell what a stream has.
struct Mark {
  // Random, for each unbroken run of the log. Numbers of two generations cannot be compared.
  uint64_t generation = 0;
  // Counts the table's changes up to this event, as a replay does too.
  uint64_t number = 0;
  // A hash of the row as this event leaves it, and of the last gap that called for a snapshot.
  // Zero if the event does not tell the whole row.
  uint64_t state = 0;

  // Appends a member of a JSON object.
  void AppendMember(std::string& out) const;
  // Nothing for the metadata of someone else's event.
  static std::optional<Mark> Find(std::string_view metadata);

  bool operator==(const Mark&) const = default;
};

// An event on its way to a stream. Its text belongs to the Recorder that made it.
struct Record {
  std::string_view table;
  std::string_view stream;
  NewEvent event;
  Mark mark;
  // It is no change from the log, but a row read or a gap, so a replay does not make it again.
  bool is_read = false;
  bool may_be_first = false;  // Its stream is more likely absent than not.
  bool is_barrier = false;    // It speaks of every row, so no other record may pass it.
};

// A UUID that depends on `text` alone.
Uuid UuidFor(std::string_view text);

}  // namespace freshet::kurrentdb
