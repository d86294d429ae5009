#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/endpoint.h"

// The `kafka` section, and what `source: kafka://` shares with it. docs/kafka.md describes each
// option.
namespace freshet {

using KafkaProperties = std::map<std::string, std::string>;

enum class SaslMechanism : uint8_t { kPlain, kScramSha256, kScramSha512 };

struct KafkaConnection {
  Endpoint endpoint;  // Its hosts are the brokers to ask first. With a user, SASL is on.
  SaslMechanism sasl = SaslMechanism::kPlain;
  KafkaProperties properties;  // librdkafka's.
};

enum class DecimalMode : uint8_t { kPrecise, kString, kDouble };

// What a delete is in the flat form: a null value, nothing, or the old row marked `__deleted`.
enum class FlatDeletes : uint8_t { kTombstone, kDrop, kRewrite };

// How events are written as Debezium's records.
struct RecordFormat {
  std::string prefix;  // Debezium's topic.prefix.
  bool key_schemas = false;
  bool value_schemas = false;
  DecimalMode decimals = DecimalMode::kPrecise;
  bool flat = false;  // As after ExtractNewRecordState.
  FlatDeletes flat_deletes = FlatDeletes::kTombstone;
  std::vector<std::string> add_fields;  // As in its add.fields: op, source.ts_ms, table:origin.
  std::string add_fields_prefix = "__";
};

struct KafkaConfig {
  KafkaConnection connection;
  RecordFormat format{.key_schemas = true, .value_schemas = true};
  bool tombstones = true;  // After each delete whose own value is not null.
  bool truncates = false;  // Sent as `t` records. If not, each is reported as a gap.
  std::string compression = "none";
  // For the tables' topics, where Freshet makes them. -1 leaves the number to the broker.
  int32_t partitions = -1;
  int32_t replicas = -1;
  KafkaProperties topic_config;
};

// Reads host:port, or several with commas, with or without kafka:// before them. Throws kConfig.
Endpoint ParseKafkaBrokers(const std::string& text);

// Throws kConfig unless `prefix` can start a topic's name.
std::string ParseTopicPrefix(const std::string& prefix);

namespace config {

class Reader;
struct Option;
struct Value;

// As Reader::ReadEndpoint, with the options `sasl` and `properties` too.
KafkaConnection ReadKafkaConnection(Reader& reader, const Value& value,
                                    const std::function<Endpoint(const std::string&)>& parse,
                                    std::vector<Option> options, std::string_view address_option);

}  // namespace config
}  // namespace freshet
