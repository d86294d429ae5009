#include <fmt/core.h>

#include "config/reader.h"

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
  source.SetDefaultPort(source.scheme == "mysql" ? 3306 : 5432);
  return source;
}

void config::ReadSource(Reader& reader, const Value& value) {
  const YAML::Node url = value.node.IsMap() ? value.node["url"] : value.node;
  if (url && url.IsScalar() &&
      Lower(reader.NameOf({url, value.option, value.line}).text).starts_with("kafka://")) {
    ReadKafkaSource(reader, value);
    return;
  }
  Config& c = reader.config();
  c.source = reader.ReadEndpoint(
      value, ParseSourceUrl,
      {{"publication", [&](const Value& v) { c.publication = reader.NameOf(v).text; }}});
  if (!c.publication.empty() && !c.is_postgres()) {
    reader.Fail(value, "only PostgreSQL has a `publication`", "remove it from `source`");
  }
}

}  // namespace freshet
