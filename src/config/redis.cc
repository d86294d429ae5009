#include <fmt/core.h>

#include "config/reader.h"

namespace freshet {

// For Sentinel, the master's name is kept as the option `master`.
Endpoint ParseRedisUrl(const std::string& url) {
  const auto refuse = [](const std::string& cause) {
    return Error(ErrorKind::kConfig, cause,
                 "write redis://user:password@host:6379/0, with rediss:// for TLS, or "
                 "redis+sentinel://host:26379,host:26379/<master name>");
  };
  Endpoint redis = Endpoint::Parse(url.find("://") == url.npos ? "redis://" + url : url);
  constexpr std::string_view kSentinel = "+sentinel";
  const bool sentinel = redis.scheme.ends_with(kSentinel);
  const std::string kind =
      redis.scheme.substr(0, redis.scheme.size() - (sentinel ? kSentinel.size() : 0));
  redis.tls.enabled = kind == "rediss" || kind == "valkeys";
  if (!redis.tls.enabled && kind != "redis" && kind != "valkey") {
    throw refuse(fmt::format("{}:// is not an address of Redis", redis.scheme));
  }
  if (!redis.options.empty()) {
    throw refuse(fmt::format("unknown option `{}` in the Redis URL", redis.options.begin()->first));
  }
  if (sentinel) {
    const std::string master = redis.database.substr(0, redis.database.find('/'));
    if (master.empty()) throw refuse("the Sentinel URL does not name a master");
    redis.options["master"] = master;
    redis.database.erase(0, master.size() + 1);
  }
  const auto number = redis.database.empty() ? 0 : ParseNumber<uint16_t>(redis.database);
  if (!number) throw refuse("the path of the Redis URL is not a database number");
  redis.database = std::to_string(*number);
  redis.SetDefaultPort(sentinel ? 26379 : 6379);
  return redis;
}

void config::ReadRedis(Reader& reader, const Value& value) {
  Config& c = reader.config();
  std::map<std::string, std::string> login;
  Options options{{"backfill", [&](const Value& v) { c.backfill = reader.ReadBackfill(v); }}};
  for (const char* name : {"sentinel_user", "sentinel_password", "sentinel_password_file"}) {
    options.push_back({name, [&, name](const Value& v) { login[name] = reader.Text(v); }});
  }
  c.redis = reader.ReadEndpoint(value, ParseRedisUrl, options);
  if (!login.empty() && !c.redis.options.contains("master")) {
    reader.Fail(value, fmt::format("`{}` is for Sentinel alone", login.begin()->first),
                "remove it, or write redis+sentinel://host:26379/<master name>");
  }
  c.redis.options.merge(login);
}

}  // namespace freshet
