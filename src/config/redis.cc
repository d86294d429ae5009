#include <fmt/core.h>

#include "config/reader.h"

namespace freshet {

Endpoint ParseRedisUrl(const std::string& url) {
  const auto refuse = [](const std::string& cause) {
    return Error(ErrorKind::kConfig, cause,
                 "write redis://host:6379, or redis://user:password@host:6379/0");
  };
  Endpoint redis = Endpoint::Parse(url.find("://") == url.npos ? "redis://" + url : url);
  if (redis.scheme != "redis" && redis.scheme != "valkey") {
    throw refuse(fmt::format("this version cannot connect to {}://", redis.scheme));
  }
  if (!redis.options.empty()) {
    throw refuse(fmt::format("unknown option `{}` in the Redis URL", redis.options.begin()->first));
  }
  const auto number = redis.database.empty() ? 0 : ParseNumber<uint16_t>(redis.database);
  if (!number) throw refuse("the path of the Redis URL is not a database number");
  redis.database = std::to_string(*number);
  redis.SetDefaultPort(6379);
  return redis;
}

void config::ReadRedis(Reader& reader, const Value& value) {
  Config& c = reader.config();
  c.redis = reader.ReadEndpoint(
      value, ParseRedisUrl,
      {{"backfill", [&](const Value& v) { c.backfill = reader.ReadBackfill(v); }}});
}

}  // namespace freshet
