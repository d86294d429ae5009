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

  // The stored form. What cannot be read has no definition, so it is rebuilt.
  Key Words() const;
  static Progress FromWords(const Key& words);

  bool operator==(const Progress&) const = default;
};

enum class ProgressOf : uint8_t { kView, kLinks, kRule, kFeed };

// Where a pipeline stands. A sink stores it in one step with the data that it describes.
struct Checkpoint {
  Stamp stamp;
  std::string position;  // Empty until the log has been started.
  // For a transaction too large for one commit: how many of its changes are in, for each table.
  std::map<std::string, uint64_t> partial;
  std::map<std::string, Progress> views;  // By KeyPattern::text(). It owns those keys.
  std::map<std::string, Progress> links;  // By table.
  std::map<std::string, Progress> rules;  // By table and pattern.
  std::map<std::string, Progress> feeds;  // The same.
  bool bypassed = false;
  // How many changes past `position` the sink may hold too, in part. See CommitPoint.
  uint64_t ahead = 0;

  std::map<std::string, Progress>& Of(ProgressOf kind);
  // As Sink::SetProgress.
  void SetProgress(ProgressOf kind, const std::string& name, const Progress* progress);

  // For a sink that stores it as one value: versioned lines of printable ASCII. Parse() throws
  // kConfig for a format that it does not know.
  std::string Serialize() const;
  static Checkpoint Parse(std::string_view text);

  bool operator==(const Checkpoint&) const = default;
};

}  // namespace freshet
