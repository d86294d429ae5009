#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "connect/translation.h"
#include "core/text.h"

namespace freshet::connect {
namespace {

// The names between the dots of an item of an include or exclude list. Debezium takes it for a
// regular expression: nothing is returned unless it spells one name, or ends in `.*` for all.
std::vector<std::string> NamesIn(std::string_view item) {
  std::vector<std::string> names(1);
  if (item.starts_with('^')) item.remove_prefix(1);
  if (item.ends_with('$')) item.remove_suffix(1);
  while (!item.empty()) {
    if (item == ".*" || item == "..*" || item == "\\..*") {
      names.emplace_back("*");
      break;
    }
    if (item.starts_with("\\.")) item.remove_prefix(1);
    const auto c = static_cast<unsigned char>(item.front());
    if (c == '.') {
      names.emplace_back();
    } else if (std::isalnum(c) != 0 || c == '_' || c == '-' || c >= 0x80) {
      names.back() += item.front();
    } else {
      return {};
    }
    item.remove_prefix(1);
  }
  return std::ranges::count(names, "") > 0 ? std::vector<std::string>() : names;
}

// The items of a list that have `size` names each, and no `*` unless `all_allowed`.
std::vector<std::vector<std::string>> ReadNames(Properties& properties, const std::string& name,
                                                size_t size, bool all_allowed = false) {
  std::vector<std::vector<std::string>> items;
  for (const std::string& item : properties.List(name)) {
    std::vector<std::string> names = NamesIn(item);
    if (names.size() == size && (all_allowed || names.back() != "*")) {
      items.push_back(std::move(names));
    } else {
      constexpr std::array kExamples{"shop", "shop.orders", "shop.orders.note"};
      properties.Refuse(name, "has a pattern, or a name that is not whole",
                        fmt::format("list plain names, such as {}", kExamples.at(size - 1)));
    }
  }
  return items;
}

void ReadServer(Properties& properties, std::string_view scheme, Config& config) {
  Endpoint& server = config.source;
  server.scheme = scheme;
  server.host = properties.Required("database.hostname");
  const auto legal = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-:").find(c) != std::string_view::npos;
  };
  if (!std::ranges::all_of(server.host, legal)) {
    properties.Refuse("database.hostname", "is not a host", "give one name or IP address");
  }
  const int usual_port = config.is_postgres() ? 5432 : 3306;
  server.port =
      static_cast<uint16_t>(properties.Number("database.port", 1, UINT16_MAX).value_or(usual_port));
  server.user = properties.Required("database.user");
  server.password = properties.Exact("database.password").value_or("");
  if (config.is_postgres()) {
    server.database = properties.Required("database.dbname");
    server.tls.enabled =
        properties.Choice("database.sslmode", {"disable", "verify-full"}) == "verify-full";
    properties.Choice("plugin.name", {"pgoutput"});
    if (properties.Text("slot.name")) {
      properties.Refuse("slot.name", "is not supported: Freshet makes a slot of its own",
                        "remove it, and drop that slot once nothing reads it, or it keeps the WAL");
    }
    config.publication = properties.Text("publication.name").value_or("");
    return;
  }
  const auto mode = properties.Choice("database.ssl.mode",
                                      {"disabled", "verify_identity", "disable", "verify-full"});
  server.tls.enabled = mode && mode->starts_with("verify");
  properties.Ignore("database.server.id");
  properties.Choice("database.allowPublicKeyRetrieval", {"true"});
  properties.Choice("include.schema.changes", {"false"});
}

void ReadTables(Properties& properties, Config& config, SinkSection& section) {
  const std::string scope = config.is_postgres() ? "schema.include.list" : "database.include.list";
  std::vector<std::string> schemas;
  for (const auto& names : ReadNames(properties, scope, 1)) schemas.push_back(names[0]);
  auto tables = ReadNames(properties, "table.include.list", 2, true);
  const std::string blamed = tables.empty() ? scope : "table.include.list";
  if (tables.empty()) {
    for (const std::string& schema : schemas) tables.push_back({schema, "*"});
    if (schemas.empty() && config.is_postgres()) tables.push_back({"public", "*"});
  } else if (!schemas.empty()) {
    std::erase_if(tables, [&](const auto& t) { return std::ranges::count(schemas, t[0]) == 0; });
  }
  if (tables.empty()) {
    properties.Refuse(scope, "is missing, or holds none of the tables", "name the tables' own");
    return;
  }
  // Tables are named as in a config, where only those of the source's own schema are bare.
  const std::string own = config.is_postgres() ? "public" : tables[0][0];
  if (!config.is_postgres()) config.source.database = own;
  const auto table_name = [&](const std::vector<std::string>& names) {
    return Name{names[0] == own ? names[1] : names[0] + "." + names[1]};
  };
  for (const auto& names : tables) {
    if (names[0] != own && !config.is_postgres()) {
      properties.Refuse(blamed, "names a second database", "post a connector for each database");
    } else if (names[1] == "*" && names[0] != own) {
      properties.Refuse(blamed, "takes every table of a schema other than `public`",
                        "name those tables one by one in `table.include.list`");
    }
    section.entries.push_back({.table = table_name(names), .shape = Shape::kEvents});
  }
  std::map<std::string, std::vector<Name>> excluded;
  for (const auto& names : ReadNames(properties, "column.exclude.list", 3)) {
    excluded[table_name(names).text].push_back({names[2]});
  }
  for (const auto& [table, columns] : excluded) config.tables.push_back({{table}, columns});
}

void ReadFormat(Properties& properties, KafkaConfig& kafka) {
  RecordFormat& format = kafka.format;
  format.key_schemas = properties.Flag("key.converter.schemas.enable").value_or(true);
  format.value_schemas = properties.Flag("value.converter.schemas.enable").value_or(true);
  const auto decimals = properties.Choice("decimal.handling.mode", {"precise", "string", "double"});
  if (decimals == "string") format.decimals = DecimalMode::kString;
  if (decimals == "double") format.decimals = DecimalMode::kDouble;
  properties.Choice("time.precision.mode", {"adaptive_time_microseconds"});
  properties.Choice("binary.handling.mode", {"bytes"});
  properties.Choice("provide.transaction.metadata", {"false"});
  kafka.tombstones = properties.Flag("tombstones.on.delete").value_or(true);
  kafka.truncates = properties.Choice("skipped.operations", {"t", "none"}) == "none";

  const std::optional<std::string> unwrap =
      ReadTransforms(properties, {std::string(kUnwrapType)})[0];
  if (!unwrap) return;
  if (kafka.truncates) {
    properties.Refuse("skipped.operations", "asks for truncates, which have no flat form",
                      "remove it, or the transform");
  }
  const DeleteHandling handling = ReadDeleteHandling(properties, *unwrap);
  format.flat = true;
  format.flat_deletes = handling.deletes;
  kafka.tombstones &= handling.tombstones;
  format.add_fields = properties.List(*unwrap + "add.fields");
  format.add_fields_prefix = properties.Exact(*unwrap + "add.fields.prefix").value_or("__");
}

void ReadTopics(Properties& properties, KafkaConfig& kafka) {
  const std::string start = "topic.creation.default.";
  const auto count = [&](const std::string& name) {
    if (properties.Text(start + name) == "-1") return -1;
    return properties.Number(start + name, 1, INT16_MAX).value_or(-1);
  };
  kafka.partitions = count("partitions");
  kafka.replicas = count("replication.factor");
  for (const char* const name : {"cleanup.policy", "compression.type", "retention.ms"}) {
    if (const auto value = properties.Text(start + name)) kafka.topic_config[name] = *value;
  }
  kafka.compression =
      properties
          .Choice("producer.override.compression.type", {"none", "gzip", "snappy", "lz4", "zstd"})
          .value_or("none");
}

}  // namespace

void TranslateSource(Properties& properties, Translation& out) {
  SinkSection section{.kind = SinkKind::kKafka};
  ReadServer(properties, out.plugin->scheme, out.config);
  ReadTables(properties, out.config, section);
  const auto snapshot =
      properties.Choice("snapshot.mode", {"initial", "when_needed", "no_data", "schema_only"});
  section.backfill.enabled = snapshot != "no_data" && snapshot != "schema_only";
  out.config.sections.push_back(std::move(section));

  out.prefix = properties.Required("topic.prefix", "database.server.name");
  properties.Try("topic.prefix", [&] { out.writing.format.prefix = ParseTopicPrefix(out.prefix); });
  ReadFormat(properties, out.writing);
  ReadTopics(properties, out.writing);

  out.brokers = ReadBrokers(properties, "producer.override.bootstrap.servers");
  for (const std::string start : {"database.history.kafka.", "schema.history.internal.kafka."}) {
    const std::string brokers = ReadBrokers(properties, start + "bootstrap.servers");
    if (!brokers.empty()) out.history_brokers = brokers;
    properties.Ignore(start + "topic");
  }
}

}  // namespace freshet::connect
