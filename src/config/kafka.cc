#include "config/kafka.h"

#include <fmt/core.h>

#include <optional>

#include "config/reader.h"

namespace freshet {

Endpoint ParseKafkaBrokers(const std::string& text) {
  constexpr std::string_view kScheme = "kafka://";
  std::vector<Host> hosts;
  for (std::string_view part : Split(text, ',')) {
    part = Trim(part);
    hosts.push_back(Host::Parse(part.starts_with(kScheme) ? part.substr(kScheme.size()) : part));
  }
  if (hosts.empty()) throw Error(ErrorKind::kConfig, "no broker is named", "write host:port");
  Endpoint endpoint{.scheme = "kafka",
                    .host = hosts[0].name,
                    .port = hosts[0].port,
                    .other_hosts = {hosts.begin() + 1, hosts.end()}};
  endpoint.SetDefaultPort(9092);
  return endpoint;
}

std::string ParseTopicPrefix(const std::string& prefix) {
  constexpr size_t kLongest = 150;
  if (prefix.empty() || prefix.size() > kLongest ||
      Lower(prefix).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != prefix.npos) {
    throw Error(ErrorKind::kConfig,
                fmt::format("a topic's name cannot start with `{}`", Printable(prefix)),
                "use 1 to 150 letters, digits, dots, dashes and underscores");
  }
  return prefix;
}

namespace config {
namespace {

KafkaProperties ReadKafkaProperties(Reader& r, const Value& value) {
  KafkaProperties properties;
  for (const Value& member : r.Members(value)) properties[member.option] = r.Text(member);
  return properties;
}

void ReadKafkaSchemas(Reader& r, const Value& value, RecordFormat& format) {
  if (value.node.IsMap()) {
    r.ReadOptions(value, {{"key", [&](const Value& v) { format.key_schemas = r.Flag(v); }},
                          {"value", [&](const Value& v) { format.value_schemas = r.Flag(v); }}});
  } else {
    format.key_schemas = format.value_schemas = r.Flag(value);
  }
}

void ReadKafkaTopics(Reader& r, const Value& value, KafkaConfig& kafka) {
  const auto up_to = [&](const Value& v, uint64_t most) {
    if (r.Count(v) > most) {
      r.Fail(v, fmt::format("`{}` is too high", v.option), fmt::format("give at most {}", most));
    }
    return static_cast<int32_t>(r.Count(v));
  };
  r.ReadOptions(
      value, {{"partitions", [&](const Value& v) { kafka.partitions = up_to(v, 10'000); }},
              {"replicas", [&](const Value& v) { kafka.replicas = up_to(v, 100); }},
              {"config", [&](const Value& v) { kafka.topic_config = ReadKafkaProperties(r, v); }}});
}

// `flat_option` receives one that only the flat form has, if any is given.
Options RecordOptions(Reader& r, RecordFormat& format, std::optional<Value>& flat_option) {
  const auto add_fields = [&](const Value& v) {
    for (const Name& field : r.Names(flat_option.emplace(v))) {
      format.add_fields.push_back(field.text);
    }
  };
  return {{"prefix", [&](const Value& v) { format.prefix = r.Parsed(v, ParseTopicPrefix); }},
          {"format", [&](const Value& v) { format.flat = r.Choice(v, {"debezium", "flat"}) == 1; }},
          {"schemas", [&](const Value& v) { ReadKafkaSchemas(r, v, format); }},
          {"decimals",
           [&](const Value& v) {
             format.decimals =
                 static_cast<DecimalMode>(r.Choice(v, {"precise", "string", "double"}));
           }},
          {"deletes",
           [&](const Value& v) {
             format.flat_deletes = static_cast<FlatDeletes>(
                 r.Choice(flat_option.emplace(v), {"tombstone", "drop", "rewrite"}));
           }},
          {"add_fields", add_fields},
          {"add_fields_prefix",
           [&](const Value& v) { format.add_fields_prefix = r.Text(flat_option.emplace(v)); }}};
}

}  // namespace

KafkaConnection ReadKafkaConnection(Reader& reader, const Value& value,
                                    const std::function<Endpoint(const std::string&)>& parse,
                                    std::vector<Option> options, std::string_view address_option) {
  KafkaConnection connection;
  bool names_mechanism = false;
  options.push_back({"sasl", [&](const Value& v) {
                       connection.sasl = static_cast<SaslMechanism>(
                           reader.Choice(v, {"plain", "scram-sha-256", "scram-sha-512"}));
                       names_mechanism = true;
                     }});
  options.push_back({"properties", [&](const Value& v) {
                       connection.properties = ReadKafkaProperties(reader, v);
                     }});
  connection.endpoint = reader.ReadEndpoint(value, parse, std::move(options), address_option);
  const Endpoint& login = connection.endpoint;
  const bool has_password = !login.password.empty() || !login.password_file.empty();
  if (login.user.empty() ? has_password || names_mechanism : !has_password) {
    reader.Fail(value, "a login to Kafka needs a user and a password",
                "give `user`, and `password` or `password_file`");
  }
  return connection;
}

void ReadKafka(Reader& reader, const Value& value) {
  KafkaConfig kafka;
  SinkSection section{.kind = SinkKind::kKafka};
  std::optional<Value> flat_option;
  const std::vector<std::string> codecs{"none", "gzip", "snappy", "lz4", "zstd"};
  Options options = RecordOptions(reader, kafka.format, flat_option);
  options.insert(
      options.end(),
      {{"tables", [&](const Value& v) { section.entries = ReadEventTables(reader, v); }},
       {"tombstones", [&](const Value& v) { kafka.tombstones = reader.Flag(v); }},
       {"truncates", [&](const Value& v) { kafka.truncates = reader.Flag(v); }},
       {"compression",
        [&](const Value& v) { kafka.compression = codecs[reader.Choice(v, codecs)]; }},
       {"topics", [&](const Value& v) { ReadKafkaTopics(reader, v, kafka); }},
       {"backfill", [&](const Value& v) { section.backfill = reader.ReadBackfill(v); }},
       {"start_at", [&](const Value& v) { section.start_at = reader.NameOf(v).text; }},
       {"publication", [&](const Value& v) { section.publication = reader.NameOf(v).text; }}});
  kafka.connection =
      ReadKafkaConnection(reader, value, ParseKafkaBrokers, std::move(options), "brokers");
  if (section.entries.empty()) {
    reader.Fail(value, "`kafka` has no `tables`",
                "write `kafka: {brokers: host:9092, tables: [orders]}`, or \"*\" for all tables");
  }
  if (flat_option && !kafka.format.flat) {
    reader.Fail(*flat_option, fmt::format("`{}` is only for the flat form", flat_option->option),
                "add `format: flat`, or remove it");
  }
  if (kafka.truncates && kafka.format.flat) {
    reader.Fail(value, "the flat form has no record for a TRUNCATE",
                "remove `truncates`: each is then reported as a gap");
  }
  reader.config().sections.push_back(std::move(section));
  reader.config().kafka = std::make_shared<KafkaConfig>(std::move(kafka));
}

}  // namespace config
}  // namespace freshet
