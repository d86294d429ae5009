#include "config/kurrentdb.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/reader.h"

namespace freshet::config {
namespace {

constexpr uint16_t kKurrentDbPort = 2113;

Error BadKurrentDbUrl(const std::string& cause) {
  return {ErrorKind::kConfig, cause,
          "write kurrentdb://user:password@host:2113, with any of the options tls=false, "
          "tlsCaFile, userCertFile and userKeyFile"};
}

// The official clients' options, whose names and words may be in either case.
void ReadKurrentDbOption(const std::string& name, const std::string& text, Tls& tls) {
  const std::string option = Lower(name);
  const std::string word = Lower(text);
  if (option == "tls") {
    if (word != "true" && word != "false") throw BadKurrentDbUrl("`tls` is true or false");
    tls.enabled = word == "true";
  } else if (option == "tlscafile") {
    tls.ca_file = text;
  } else if (option == "usercertfile") {
    tls.cert_file = text;
  } else if (option == "userkeyfile") {
    tls.key_file = text;
  } else if (option == "tlsverifycert") {
    if (word != "true") throw BadKurrentDbUrl("`tlsVerifyCert` cannot be turned off");
  } else if (option == "nodepreference") {
    if (word != "leader") throw BadKurrentDbUrl("`nodePreference` can only be leader");
  } else {
    throw BadKurrentDbUrl(fmt::format("Freshet has no use for the option `{}`", Printable(name)));
  }
}

Endpoint ParseKurrentDbUrl(const std::string& url) {
  constexpr std::array<std::string_view, 4> kSchemes{"kurrentdb", "kurrent", "kdb", "esdb"};
  constexpr std::string_view kDiscover = "+discover";  // Any node names the leader.
  if (url.find("://") == url.npos) throw BadKurrentDbUrl("the URL has no scheme");
  Endpoint endpoint = Endpoint::Parse(url);
  std::string_view scheme = endpoint.scheme;
  if (scheme.ends_with(kDiscover)) scheme.remove_suffix(kDiscover.size());
  if (std::ranges::find(kSchemes, scheme) == kSchemes.end()) {
    throw BadKurrentDbUrl(fmt::format("{}:// is not KurrentDB's scheme", endpoint.scheme));
  }
  if (!endpoint.database.empty()) throw BadKurrentDbUrl("the URL has a path");
  Tls& tls = endpoint.tls;
  tls.enabled = true;
  for (const auto& [name, text] : endpoint.options) ReadKurrentDbOption(name, text, tls);
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    throw BadKurrentDbUrl("`userCertFile` and `userKeyFile` go together");
  }
  if (!tls.enabled && !(tls.ca_file + tls.cert_file).empty()) {
    throw BadKurrentDbUrl("the URL names a certificate, and turns TLS off");
  }
  endpoint.SetDefaultPort(kKurrentDbPort);
  return endpoint;
}

}  // namespace

void ReadKurrentDb(Reader& reader, const Value& value) {
  const auto own = std::make_shared<KurrentDbConfig>();
  SinkSection section{.kind = SinkKind::kKurrentDb};
  Tls in_url;
  const auto parse = [&](const std::string& url) {
    Endpoint endpoint = ParseKurrentDbUrl(url);
    in_url = endpoint.tls;
    return endpoint;
  };
  own->endpoint = reader.ReadEndpoint(
      value, parse,
      {{"tables", [&](const Value& v) { section.entries = ReadEventTables(reader, v); }},
       {"schemas", [&](const Value& v) { own->schemas = reader.Flag(v); }},
       {"backfill", [&](const Value& v) { section.backfill = reader.ReadBackfill(v); }}});
  const Endpoint& endpoint = own->endpoint;
  if (!(in_url.ca_file + in_url.cert_file).empty() &&
      (in_url.ca_file != endpoint.tls.ca_file || in_url.cert_file != endpoint.tls.cert_file)) {
    reader.Fail(value, "the URL names a certificate, and `tls` would replace it",
                "name all the files in one of the two places");
  }
  if (endpoint.user.empty() && !(endpoint.password + endpoint.password_file).empty()) {
    reader.Fail(value, "`kurrentdb` has a password and no user", "add `user: <its name>`");
  }
  if (section.entries.empty()) {
    reader.Fail(value, "`kurrentdb` names no table",
                "write {url: ..., tables: [orders]}, or `tables: \"*\"` for all");
  }
  reader.config().sections.push_back(std::move(section));
  reader.config().kurrentdb = own;
}

}  // namespace freshet::config
