#include <memory>

#include "config/search.h"
#include "connect/translation.h"
#include "core/text.h"

namespace freshet::connect {
namespace {

constexpr std::string_view kExtractKeyType = "org.apache.kafka.connect.transforms.ExtractField$Key";

void ReadSearchServer(Properties& properties, SearchConfig& search) {
  properties.Required("connection.url");
  std::vector<Endpoint> servers;
  for (const std::string& url : properties.List("connection.url")) {
    if (url.find('@') != std::string::npos) {
      properties.Refuse("connection.url", "holds a login, which replies would show",
                        "give `connection.username` and `connection.password`");
    }
    properties.Try("connection.url", [&] { servers.push_back(ParseSearchUrl(url)); });
  }
  Endpoint& endpoint = search.endpoint;
  for (const Endpoint& server : servers) {
    if (endpoint.scheme.empty()) {
      endpoint = server;
    } else if (server.scheme == endpoint.scheme && server.database == endpoint.database) {
      endpoint.other_hosts.push_back({server.host, server.port});
    } else {
      properties.Refuse("connection.url", "has URLs of several schemes or paths", "use one");
    }
  }
  endpoint.user = properties.Text("connection.username").value_or("");
  endpoint.password = properties.Exact("connection.password").value_or("");
}

// The template of `_id`; empty for all of the key's columns.
std::string ReadSinkTransforms(Properties& properties) {
  const auto found =
      ReadTransforms(properties, {std::string(kUnwrapType), std::string(kExtractKeyType)});
  if (found[0]) {
    const DeleteHandling handling = ReadDeleteHandling(properties, *found[0]);
    if (handling.deletes != FlatDeletes::kTombstone) {
      properties.Refuse(handling.said_by, "would leave deleted rows in the index", "remove it");
    }
  }
  if (!found[1]) return "";
  const std::string field = properties.Required(*found[1] + "field");
  if (field.find_first_of("{}") != std::string::npos) {
    properties.Refuse(*found[1] + "field", "has a brace", "remove the transform");
  }
  return "{" + field + "}";
}

}  // namespace

void TranslateSink(Properties& properties, Translation& out) {
  auto search = std::make_shared<SearchConfig>();
  ReadSearchServer(properties, *search);
  properties.Ignore("type.name");
  properties.Flag("schema.ignore");
  properties.Flag("key.converter.schemas.enable");
  properties.Flag("value.converter.schemas.enable");
  properties.Choice("key.ignore", {"false"});
  properties.Choice("behavior.on.null.values", {"delete"});
  properties.Choice("write.method", {"upsert", "insert"});
  const std::string id = ReadSinkTransforms(properties);

  SinkSection section{.kind = SinkKind::kSearch};
  properties.Required("topics");
  for (const std::string& topic : properties.List("topics")) {
    const size_t last = topic.rfind('.');
    const size_t end = last == std::string::npos || last == 0 ? last : topic.rfind('.', last - 1);
    if (end == std::string::npos || end == 0 || end + 1 == last || last + 1 == topic.size()) {
      properties.Refuse("topics", "has a topic that is not a table's",
                        "name topics of the form prefix.database.table");
      continue;
    }
    if (out.prefix.empty()) out.prefix = topic.substr(0, end);
    if (out.prefix != topic.substr(0, end)) {
      properties.Refuse("topics", "has several prefixes", "post a connector for each");
    }
    const std::string index = Lower(topic);
    properties.Try("topics", [&] { CheckIndexName(ParseTopicPrefix(index)); });
    if (!search->indexes.try_emplace(index).second) {
      properties.Refuse("topics", "has two that differ only in case", "keep one of them");
    }
    section.entries.push_back({.key = {id},
                               .table = {topic.substr(end + 1)},
                               .shape = Shape::kJson,
                               .index = index,
                               .adopt = true});
  }
  out.config.sections.push_back(std::move(section));
  out.config.search = std::move(search);
  out.reading = {.prefix = out.prefix, .keep_added_fields = true};
  if (const auto database = properties.Choice("freshet.database", {"mysql", "postgres"})) {
    out.reading.postgres = database == "postgres";
  }
  out.brokers = ReadBrokers(properties, "consumer.override.bootstrap.servers");
}

}  // namespace freshet::connect
