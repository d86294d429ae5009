#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/row.h"

namespace freshet {

// Names one commit to a sink.
struct Stamp {
  uint64_t leader = 0;  // Random, for each process.
  uint64_t epoch = 0;   // Random, for each time that it takes up the sink.
  uint64_t sequence = 0;

  std::string Serialize() const;
  static std::optional<Stamp> Parse(std::string_view text);

  bool operator==(const Stamp&) const = default;
};

// How far the keys of one view, or the links of one table, have been built.
struct Progress {
  std::string definition;
  bool ready = false;
  bool sweep = false;  // There may be keys that no row accounts for.
  Key cursor;          // Rows up to this key have been copied.

  bool operator==(const Progress&) const = default;
};

// Where a pipeline stands. A sink stores it in one step with the data that it describes.
struct Checkpoint {
  Stamp stamp;
  std::string position;  // Empty until the log has been started.
  // For a transaction too large for one commit: how many of its changes are in, for each table.
  std::map<std::string, uint64_t> partial;
  std::map<std::string, Progress> views;  // By KeyPattern::text(). It owns those keys.
  std::map<std::string, Progress> links;  // By table.
  std::map<std::string, Progress> rules;  // By table and pattern.
  bool bypassed = false;
};

}  // namespace freshet
