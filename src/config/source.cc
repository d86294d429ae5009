#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "config/reader.h"

namespace freshet {
namespace {

// Removes a URL option that has several spellings, and returns its value.
std::string TakeUrlOption(Endpoint& source, std::initializer_list<const char*> names) {
  std::string value;
  for (const char* const name : names) {
    const auto option = source.options.extract(name);
    if (!option) continue;
    if (!value.empty() && value != option.mapped()) {
      throw Error(ErrorKind::kConfig, fmt::format("the URL's {} contradicts another option", name),
                  "remove one of them");
    }
    value = option.mapped();
  }
  return value;
}

// Turns the TLS options of libpq and of MySQL's clients into `tls`. Every mode that asks for TLS
// verifies the server. One that turns it off is kept as sslmode=disable.
void TakeTlsOptions(Endpoint& source) {
  constexpr std::array<std::string_view, 7> kOn{
      "true", "require", "required", "verify-ca", "verify_ca", "verify-full", "verify_identity"};
  constexpr std::array<std::string_view, 3> kOff{"false", "disable", "disabled"};
  const std::string mode = Lower(TakeUrlOption(source, {"sslmode", "ssl-mode", "ssl", "tls"}));
  const bool off = std::ranges::count(kOff, mode) > 0;
  if (!mode.empty() && !off && std::ranges::count(kOn, mode) == 0) {
    throw Error(
        ErrorKind::kConfig,
        fmt::format("the TLS mode {} neither requires TLS nor turns it off", Printable(mode)),
        source.scheme == "mysql" ? "write ssl-mode=VERIFY_IDENTITY or ssl-mode=DISABLED"
                                 : "write sslmode=verify-full or sslmode=disable");
  }
  Tls& tls = source.tls;
  tls.ca_file = TakeUrlOption(source, {"sslrootcert", "ssl-ca"});
  tls.cert_file = TakeUrlOption(source, {"sslcert", "ssl-cert"});
  tls.key_file = TakeUrlOption(source, {"sslkey", "ssl-key"});
  tls.enabled = (!mode.empty() && !off) || !(tls.ca_file + tls.cert_file + tls.key_file).empty();
  if (tls.ca_file == "system") tls.ca_file.clear();
  if (off && tls.enabled) {
    throw Error(ErrorKind::kConfig, "the URL names a file for TLS, and its mode turns it off",
                "remove one of them");
  }
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    throw Error(ErrorKind::kConfig, "the URL names a client certificate or its key, but not both",
                "give both; they may be one file");
  }
  if (off) source.options["sslmode"] = "disable";
}

}  // namespace

Endpoint ParseSourceUrl(const std::string& url) {
  const std::string cure =
      "write mysql://user:password@host:3306/database (for MariaDB too) or "
      "postgres://user:password@host:5432/database";
  if (url.find("://") == url.npos) {
    throw Error(ErrorKind::kConfig, "the source is not a URL", cure);
  }
  if (url.starts_with("jdbc:")) throw Error(ErrorKind::kConfig, "the source is a JDBC URL", cure);
  Endpoint source = Endpoint::Parse(url);
  if (source.scheme == "kafka") {
    throw Error(ErrorKind::kConfig, "a Kafka source needs a config file",
                "write `source: kafka://host:9092/<prefix>` in one, and name it with -c");
  }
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
  TakeTlsOptions(source);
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
  Tls in_url;
  const auto parse = [&](const std::string& text) {
    Endpoint source = ParseSourceUrl(text);
    in_url = source.tls;
    return source;
  };
  c.source = reader.ReadEndpoint(
      value, parse,
      {{"publication", [&](const Value& v) { c.publication = reader.NameOf(v).text; }}});
  Tls& tls = c.source.tls;
  if (tls.enabled && c.source.options.contains("sslmode")) {
    reader.Fail(value, "`tls` asks for TLS, and the URL turns it off", "change one of them");
  }
  if (!tls.enabled && value.node.IsMap() && value.node["tls"])
    c.source.options["sslmode"] = "disable";
  if (tls.ca_file.empty()) tls.ca_file = in_url.ca_file;
  if (tls.cert_file.empty()) {
    tls.cert_file = in_url.cert_file;
    tls.key_file = in_url.key_file;
  }
  if (!c.publication.empty() && !c.is_postgres()) {
    reader.Fail(value, "only PostgreSQL has a `publication`", "remove it from `source`");
  }
}

}  // namespace freshet
