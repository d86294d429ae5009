#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "debezium/decoder.h"

// What the Kafka source keeps as Checkpoint::position. Parse() gives the default for empty text,
// and throws kConfig for a format that it does not know.
//
// A pass is one reading of a topic for one entry. Giving the entry a new one, with a random name,
// makes every partition start over for it.
namespace freshet::relay {

// A partition's.
struct LanePlace {
  std::map<std::string, int64_t> next;  // For each pass, the first offset that it lacks.
  uint64_t deleted = 0;                 // If the last record was a delete, a hash of its key.
  bool has_old_rows = false;            // Some record has shown a whole old row.

  std::string Serialize() const;
  static LanePlace Parse(std::string_view text);

  bool operator==(const LanePlace&) const = default;
};

// What a topic's partitions share.
struct TopicPlace {
  std::map<std::string, std::string> passes;  // By Topic::DefinitionOf().
  std::map<std::string, bool> key;            // The key's columns, and whether each is an integer.
  std::map<int32_t, int64_t> starts;          // By partition: where a pass begins, if not at 0.
  debezium::Moment truncated;                 // Rows from before it are passed over.
  debezium::Moment gap;                       // The last report of one that has been dealt with.
  int32_t partitions = 0;                     // How many it had. Zero if that is not known.
  bool sweeping = false;                      // No partition may write.

  std::string Serialize() const;
  static TopicPlace Parse(std::string_view text);

  bool operator==(const TopicPlace&) const = default;
};

}  // namespace freshet::relay
