#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/config.h"
#include "debezium/decoder.h"
#include "views/plan.h"

namespace freshet::relay {

// A table's topic, and what the config makes of it.
struct Topic {
  std::string name;
  int32_t partitions = 0;
  std::string table;
  Config config;  // With only the entries and rules of `table`, each of which has that name.
  debezium::DecoderOptions decoding;

  // A hash of all that the config says of an entry. Unlike View::definition, it needs no record.
  std::string DefinitionOf(const KeyEntry& entry) const;
  std::set<std::string> Definitions() const;
  bool is_feed() const { return config.sink == SinkKind::kHistory; }

  // Throws kConfig. An old record may lack a column that the config names; that is NULL if
  // `newest`, which is asked only then, has the column.
  std::unique_ptr<const Plan> Bind(
      const debezium::Layout& layout,
      const std::function<std::optional<debezium::Layout>()>& newest) const;
};

struct Topics {
  std::map<std::string, Topic> found;  // By name.
  // Tables that entries name and that have no topic yet, each with a warning that says so.
  std::map<std::string, std::string> missing;
  std::vector<Topic> unmapped;  // With the prefix, and no entry.
  bool has_gaps = false;        // GapLog's topic exists.
  std::vector<Error> problems;
};

// `cluster` gives each topic's number of partitions.
Topics MatchTopics(const Config& config, const std::map<std::string, int32_t>& cluster);

// An error for each option that needs a database.
std::vector<Error> NeedsOfDatabase(const Config& config);

}  // namespace freshet::relay
