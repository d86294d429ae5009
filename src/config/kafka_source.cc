#include "config/kafka_source.h"

#include <fmt/core.h>

#include "config/reader.h"
#include "config/units.h"

namespace freshet::config {
namespace {

Endpoint ParseKafkaSourceUrl(const std::string& url) {
  Endpoint source = Endpoint::Parse(url);
  if (source.database.empty() || !source.options.empty()) {
    throw Error(ErrorKind::kConfig, "the URL must end with the prefix of the topics",
                "write kafka://host:9092/prefix, with Debezium's topic.prefix");
  }
  ParseTopicPrefix(source.database);
  source.SetDefaultPort(9092);
  return source;
}

std::string ParseRecordName(const std::string& text) {
  const std::vector<std::string_view> parts = Split(text, ':');
  const auto number = [&](size_t i) { return ParseNumber<uint64_t>(parts[i]); };
  if (parts.size() != 3 || !number(1) || !number(2)) {
    throw Error(ErrorKind::kConfig, fmt::format("`{}` does not name a record", text),
                "write topic:partition:offset, such as \"shop.shop.orders:0:1234\"");
  }
  return fmt::format("{}:{}:{}", parts[0], *number(1), *number(2));
}

}  // namespace

void ReadKafkaSource(Reader& reader, const Value& value) {
  auto source = std::make_shared<KafkaSourceConfig>();
  const auto skip = [&](const Value& v) {
    for (const Value& item : reader.Items(v)) {
      source->skip.insert(reader.Parsed(item, ParseRecordName));
    }
  };
  const auto timeout = [&](const Value& v) {
    source->session_timeout = reader.Parsed(v, ParseDuration);
    if (source->session_timeout < std::chrono::seconds(1) ||
        source->session_timeout > std::chrono::minutes(5)) {
      reader.Fail(v, "`session_timeout` is out of range", "give between 1s and 5m");
    }
  };
  source->connection = ReadKafkaConnection(
      reader, value, ParseKafkaSourceUrl,
      {{"group", [&](const Value& v) { source->group = reader.NameOf(v).text; }},
       {"session_timeout", timeout},
       {"database",
        [&](const Value& v) { source->postgres = reader.Choice(v, {"mysql", "postgres"}) == 1; }},
       {"added_fields",
        [&](const Value& v) {
          source->keep_added_fields = reader.Choice(v, {"drop", "keep"}) == 1;
        }},
       {"early_invalidation", [&](const Value& v) { source->early_invalidation = reader.Flag(v); }},
       {"skip", skip}},
      "url");
  source->prefix = source->connection.endpoint.database;
  reader.config().source = source->connection.endpoint;
  reader.config().kafka_source = std::move(source);
}

}  // namespace freshet::config
