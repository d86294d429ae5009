#include "config/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "config/document.h"
#include "config/reader.h"
#include "config/units.h"

namespace freshet {
namespace config {
namespace {

constexpr size_t kMaxNameLength = 32;

void ReadName(Reader& r, const Value& value) {
  r.config().name = r.NameOf(value).text;
  const std::string lower = Lower(r.config().name);
  if (lower.empty() || lower.size() > kMaxNameLength ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != lower.npos) {
    r.Fail(value, fmt::format("`{}` cannot be a `name`", r.config().name),
           "use 1 to 32 letters, digits, dots, dashes and underscores");
  }
}

std::optional<Endpoint> ReadListener(Reader& r, const Value& value, std::optional<Endpoint> address,
                                     bool has_token) {
  if (!value.node.IsMap()) return r.Parsed(value, ParseListenAddress);
  Endpoint rest;
  Options options{{"listen", [&](const Value& v) { address = r.Parsed(v, ParseListenAddress); }},
                  {"tls", [&](const Value& v) { rest.tls = r.ReadTls(v); }}};
  if (has_token) {
    const auto token = [&](const Value& v) {
      rest.password = r.NameOf(v).text;
      if (rest.password.empty()) r.Fail(v, "`token` is empty", "give it a value, or remove it");
    };
    options.push_back({"token", token});
    options.push_back({"token_file", [&](const Value& v) { rest.password_file = r.Text(v); }});
  }
  r.ReadOptions(value, options);
  if (rest.tls.enabled && rest.tls.cert_file.empty()) {
    r.Fail(value, fmt::format("TLS on `{}` needs a certificate", value.option),
           "write `tls: {cert_file: server.pem, key_file: server.key}`");
  }
  if (!address) return std::nullopt;
  rest.host = address->host;
  rest.port = address->port;
  return rest;
}

void ReadNearCache(Reader& r, const Value& value) {
  const auto size = [&](const Value& v) {
    r.config().near_cache_bytes = Lower(r.NameOf(v).text) == "off" ? 0 : r.Parsed(v, ParseSize);
  };
  if (!value.node.IsMap()) {
    size(value);
    return;
  }
  const auto sync = [&](const Value& v) {
    r.config().near_cache_sync = static_cast<NearCacheSync>(r.Choice(v, {"invalidate", "update"}));
  };
  r.ReadOptions(value, {{"size", size}, {"sync", sync}});
  if (!value.node["size"]) r.Fail(value, "`near_cache` has no `size`", "add `size: 256MB`");
}

void ReadVerify(Reader& r, const Value& value) {
  Config& c = r.config();
  r.ReadOptions(value,
                {{"every", [&](const Value& v) { c.verify_every = r.Parsed(v, ParseDuration); }},
                 {"repair", [&](const Value& v) { c.verify_repair = r.Flag(v); }}});
  if (c.verify_every.count() == 0) r.Fail(value, "`verify` has no `every`", "add `every: 1h`");
}

void ReadWriteBehind(Reader& r, const Value& value) {
  r.ReadOptions(value, {{"max_queue",
                         [&](const Value& v) { r.config().write_behind_max_queue = r.Count(v); }}});
}

void ReadTableRules(Reader& r, const Value& value) {
  for (const Value& member : r.Members(value)) {
    TableRule rule{.table = {member.option, member.line}};
    r.ReadOptions(member, {{"exclude", [&](const Value& v) { rule.exclude = r.Names(v); }}});
    r.config().tables.push_back(std::move(rule));
  }
}

void CheckRoot(Reader& r, const Value& root) {
  Config& c = r.config();
  const bool uses_redis = !c.keys.empty() || !c.queries.empty() || !c.invalidate.empty();
  const bool only_connectors = root.node["http"] && c.http && c.Sinks().empty() && !uses_redis;
  if (c.source.scheme.empty() && !only_connectors) {
    r.Fail(root, "`source` is missing", "add `source: mysql://user:password@host/database`");
  }
  if (c.has_redis()) return;
  if (uses_redis || (root.node["gateway"] && c.gateway)) {
    r.Fail(root, "`redis` is missing", "add `redis: redis://host:6379`");
  }
  if (c.sections.empty() && !c.source.scheme.empty()) {
    r.Fail(root, "`redis` is missing, and there is no other sink",
           "add `redis: redis://host:6379`, or `kafka`, `search`, `history` or `kurrentdb`");
  }
  c.gateway.reset();
}

void ReadRoot(Reader& r, const Value& root) {
  Config& c = r.config();
  const auto by = [&r](void (*read)(Reader&, const Value&)) {
    return [&r, read](const Value& v) { read(r, v); };
  };
  r.ReadOptions(
      root,
      {{"name", by(ReadName)},
       {"source", by(ReadSource)},
       {"redis", by(ReadRedis)},
       {"gateway", [&](const Value& v) { c.gateway = ReadListener(r, v, c.gateway, false); }},
       {"http", [&](const Value& v) { c.http = ReadListener(r, v, c.http, true); }},
       {"data_dir", [&](const Value& v) { c.data_dir = r.Text(v); }},
       {"consistency", [&](const Value& v) { c.consistency = r.Level(v); }},
       {"max_staleness", [&](const Value& v) { c.max_staleness = r.Parsed(v, ParseDuration); }},
       {"near_cache", by(ReadNearCache)},
       {"write_behind", by(ReadWriteBehind)},
       {"verify", by(ReadVerify)},
       {"tables", by(ReadTableRules)},
       {"keys", by(ReadKeys)},
       {"invalidate", by(ReadInvalidations)},
       {"kafka", by(ReadKafka)},
       {"search", by(ReadSearch)},
       {"history", by(ReadHistory)},
       {"kurrentdb", by(ReadKurrentDb)}});
  CheckRoot(r, root);
}

}  // namespace
}  // namespace config

std::string_view NameOf(SinkKind kind) {
  constexpr std::array kNames{"redis", "kafka", "search", "history", "kurrentdb"};
  return kNames.at(static_cast<size_t>(kind));
}

std::vector<SinkKind> Config::Sinks() const {
  std::vector<SinkKind> kinds;
  if (has_redis()) kinds.push_back(SinkKind::kRedis);
  for (const SinkSection& section : sections) kinds.push_back(section.kind);
  std::ranges::sort(kinds);
  return kinds;
}

Config Config::For(SinkKind kind) const {
  Config own = *this;
  const auto section = std::ranges::find(sections, kind, &SinkSection::kind);
  if (section == sections.end()) return own;
  own.sink = kind;
  own.keys = section->entries;
  own.queries.clear();
  own.invalidate.clear();
  own.backfill = section->backfill;
  own.start_at = section->start_at;
  if (!section->publication.empty()) own.publication = section->publication;
  return own;
}

Error Config::ErrorAt(int line, const std::string& cause, const std::string& cure) const {
  if (path.empty()) return {ErrorKind::kConfig, cause, cure};
  return {ErrorKind::kConfig, fmt::format("{}:{}: {}", path, line, cause), cure};
}

Config ParseConfig(const std::string& text, const std::string& path) {
  Config config;
  config.path = path;
  config::Reader reader(config);
  config::ReadRoot(reader, {config::ParseDocument(config, text), "the config", 1});
  return config;
}

Config LoadConfig(const std::string& path) { return ParseConfig(ReadFile(path), path); }

}  // namespace freshet
