#include <fmt/core.h>

#include "config/config.h"
#include "core/text.h"

namespace freshet {

Endpoint ParseSourceUrl(const std::string& url) {
  const std::string cure =
      "write mysql://user:password@host:3306/database (for MariaDB too) or "
      "postgres://user:password@host:5432/database";
  if (url.find("://") == url.npos) {
    throw Error(ErrorKind::kConfig, "the source is not a URL", cure);
  }
  Endpoint source = Endpoint::Parse(url);
  if (source.scheme == "mariadb") source.scheme = "mysql";
  if (source.scheme == "postgresql") source.scheme = "postgres";
  if (source.scheme != "mysql" && source.scheme != "postgres") {
    throw Error(ErrorKind::kConfig, fmt::format("Freshet cannot read from {}://", source.scheme),
                cure);
  }
  if (source.database.empty()) {
    throw Error(ErrorKind::kConfig, "the source's URL names no database", cure);
  }
  if (source.port == 0) source.port = source.scheme == "mysql" ? 3306 : 5432;
  return source;
}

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
  if (redis.port == 0) redis.port = 6379;
  return redis;
}

std::optional<Endpoint> ParseListenAddress(const std::string& text) {
  const std::string word = Lower(text);
  if (word == "off" || word == "false" || word == "no") return std::nullopt;
  const size_t colon = text.rfind(':');
  const bool bare_port = colon == text.npos;
  Endpoint address{.host = bare_port || colon == 0 ? "127.0.0.1" : text.substr(0, colon)};
  address.port = ParseNumber<uint16_t>(bare_port ? text : text.substr(colon + 1)).value_or(0);
  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
  }
  if (address.port == 0 || address.host.find_first_of("/@ ") != text.npos) {
    throw Error(ErrorKind::kConfig, "not an address to listen on",
                "write host:port, such as 127.0.0.1:6380, or `off`");
  }
  return address;
}

}  // namespace freshet
