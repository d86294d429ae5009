#include "connect/translation.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>

#include "core/text.h"

namespace freshet::connect {
namespace {

constexpr size_t kMostNameBytes = 255;

constexpr auto kPlugins = std::to_array<Plugin>({
    {"io.aiven.kafka.connect.opensearch.OpensearchSinkConnector"},
    {"io.confluent.connect.elasticsearch.ElasticsearchSinkConnector"},
    {"io.debezium.connector.mariadb.MariaDbConnector", true, "mysql"},
    {"io.debezium.connector.mysql.MySqlConnector", true, "mysql"},
    {"io.debezium.connector.postgresql.PostgresConnector", true, "postgres"},
});

// A config's `name` names its checkpoint, so this must never change. It has at most 32 characters.
std::string DeploymentName(const std::string& connector) {
  std::string name = Lower(connector.substr(0, 23));
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name + "_" + HashHex(connector).substr(0, 8);
}

void CheckName(Properties& properties, const std::string& name) {
  const auto illegal = [](unsigned char c) { return std::iscntrl(c) != 0 || c == '/'; };
  if (name.empty() || name.size() > kMostNameBytes || std::ranges::any_of(name, illegal)) {
    properties.Refuse("name", "is missing, or cannot name a connector",
                      "give 1 to 255 bytes, with no slash or control character");
  } else if (properties.Text("name").value_or(name) != name) {
    properties.Refuse("name", "in the config is not the connector's", "make them the same");
  }
  properties.Ignore("name");
}

}  // namespace

std::span<const Plugin> Plugins() { return kPlugins; }

const Plugin* FindPlugin(std::string_view name) {
  const auto* const found = std::ranges::find_if(kPlugins, [name](const Plugin& plugin) {
    const std::string_view bare = plugin.name.substr(plugin.name.rfind('.') + 1);
    return name == plugin.name || name == bare || name == bare.substr(0, bare.rfind("Connector"));
  });
  return found == kPlugins.end() ? nullptr : found;
}

Config Translation::With(const KafkaConnection& kafka, std::string_view database) const {
  Config whole = config;
  if (plugin->is_source) {
    auto section = std::make_shared<KafkaConfig>(writing);
    section->connection = kafka;
    whole.kafka = std::move(section);
    return whole;
  }
  auto section = std::make_shared<KafkaSourceConfig>(reading);
  section->connection = kafka;
  if (!section->postgres && !database.empty()) section->postgres = database == "postgres";
  // Such a table's flat records pass for MySQL's, so an index made before this was known is
  // replaced.
  for (KeyEntry& entry : whole.sections.front().entries) {
    if (section->postgres == true && !entry.table.text.starts_with("public."))
      entry.variant = "postgres";
  }
  whole.kafka_source = std::move(section);
  whole.source = kafka.endpoint;
  whole.source.scheme = "kafka";
  whole.source.database = prefix;
  return whole;
}

Translation Translate(const Definition& definition) {
  Properties properties(definition.settings);
  Translation out{.plugin = FindPlugin(properties.Required("connector.class")),
                  .config = {.name = DeploymentName(definition.name), .gateway = {}, .http = {}}};
  CheckName(properties, definition.name);
  if (out.plugin == nullptr) {
    properties.Refuse("connector.class", "is not supported",
                      "name one that GET /connector-plugins lists");
  } else {
    properties.Number("tasks.max", 1, INT32_MAX);
    properties.Choice("errors.tolerance", {"none"});
    for (const char* const converter : {"key.converter", "value.converter"}) {
      properties.Choice(converter, {"org.apache.kafka.connect.json.JsonConverter"});
    }
    (out.plugin->is_source ? TranslateSource : TranslateSink)(properties, out);
    properties.RefuseTheRest();
  }
  out.problems = properties.problems();
  return out;
}

std::vector<std::optional<std::string>> ReadTransforms(Properties& properties,
                                                       const std::vector<std::string>& types) {
  std::vector<std::optional<std::string>> found(types.size());
  const std::vector<std::string> aliases = properties.List("transforms");
  if (aliases.size() > 20) {
    properties.Refuse("transforms", "is too long", "use only " + Join(types, " and "));
    return found;
  }
  for (const std::string& alias : aliases) {
    const std::string start = "transforms." + alias + ".";
    properties.Required(start + "type");
    const std::optional<std::string> type = properties.Choice(start + "type", types);
    if (!type) continue;
    if (std::exchange(found[std::ranges::find(types, *type) - types.begin()], start)) {
      properties.Refuse(start + "type", "is that of an earlier transform", "keep one of them");
    }
  }
  return found;
}

DeleteHandling ReadDeleteHandling(Properties& properties, const std::string& transform) {
  const std::string name = transform + "delete.tombstone.handling.mode";
  const auto mode = properties.Choice(
      name, {"tombstone", "delete-to-tombstone", "drop", "rewrite", "rewrite-with-tombstone"});
  const std::string old_name = transform + "delete.handling.mode";
  const auto old_mode = properties.Choice(old_name, {"drop", "none", "rewrite"});
  const std::optional<bool> drops = properties.Flag(transform + "drop.tombstones");
  if (mode == "drop") return {FlatDeletes::kDrop, false, name};
  if (mode && mode->starts_with("rewrite")) return {FlatDeletes::kRewrite, mode != "rewrite", name};
  if (mode || (!old_mode && !drops)) return {};
  const bool tombstones = !drops.value_or(true);
  if (old_mode == "rewrite") return {FlatDeletes::kRewrite, tombstones, old_name};
  if (tombstones || old_mode == "none") return {};
  return {FlatDeletes::kDrop, false, drops ? transform + "drop.tombstones" : old_name};
}

std::string ReadBrokers(Properties& properties, const std::string& name) {
  std::string brokers = Join(properties.List(name), ",");
  if (brokers.find('@') != std::string::npos) {
    properties.Refuse(name, "holds a login", "write host:port, or several with commas");
  } else if (!brokers.empty()) {
    properties.Try(name, [&] { ParseKafkaBrokers(brokers); });
  }
  return brokers;
}

}  // namespace freshet::connect
