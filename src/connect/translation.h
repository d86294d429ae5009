#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/config.h"
#include "config/kafka.h"
#include "config/kafka_source.h"
#include "connect/properties.h"

// From a connector's properties to the config that runs the same flow (docs/connect.md). It never
// goes through a config's text, so no property can name a file or an environment variable.
namespace freshet::connect {

struct Plugin {
  std::string_view name;
  bool is_source = false;
  std::string_view scheme;  // Of a source's database.

  std::string_view type() const { return is_source ? "source" : "sink"; }
};

std::span<const Plugin> Plugins();
// By its class, with or without the package and `Connector`. Null if there is none.
const Plugin* FindPlugin(std::string_view name);

struct Translation {
  Problems problems;  // With any, the rest means nothing.
  const Plugin* plugin = nullptr;
  Config config;  // Without the section for Kafka, which is one of the next two.
  KafkaConfig writing;
  KafkaSourceConfig reading;
  std::string prefix;           // Of its topics.
  std::string brokers;          // Those that override the worker's, if any.
  std::string history_brokers;  // Those that it names for a schema history, if any.

  // The whole config, once it is known where Kafka is. `database` is Definition's.
  Config With(const KafkaConnection& kafka, std::string_view database) const;
};

Translation Translate(const Definition& definition);

// The halves of Translate(), in the files of their names.
void TranslateSource(Properties& properties, Translation& out);
void TranslateSink(Properties& properties, Translation& out);

// What they share.

inline constexpr std::string_view kUnwrapType = "io.debezium.transforms.ExtractNewRecordState";

// For each of `types`, what the properties of that transform start with, if the chain has it.
std::vector<std::optional<std::string>> ReadTransforms(Properties& properties,
                                                       const std::vector<std::string>& types);

// What ExtractNewRecordState does with a delete, by either of its spellings.
struct DeleteHandling {
  FlatDeletes deletes = FlatDeletes::kTombstone;
  bool tombstones = true;
  std::string said_by;  // The property that decided it.
};
DeleteHandling ReadDeleteHandling(Properties& properties, const std::string& transform);

// Empty if it is absent.
std::string ReadBrokers(Properties& properties, const std::string& name);

}  // namespace freshet::connect
