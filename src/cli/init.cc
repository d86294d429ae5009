#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "cli/commands.h"
#include "cli/progress.h"
#include "core/text.h"
#include "service/wiring.h"
#include "views/binding.h"
#include "views/json.h"

namespace freshet::cli {
namespace {

using UrlOptions = std::map<std::string, std::string>;

bool IsWordLetter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// `text` as a YAML scalar that the config reader gives back unchanged.
std::string Scalar(const std::string& text) {
  if (std::ranges::all_of(text, IsWordLetter) && Lower(text) != "null") return text;
  std::string escaped = text;
  for (size_t at = escaped.find("${"); at != text.npos; at = escaped.find("${", at + 3)) {
    escaped.insert(at, "$");
  }
  return json::Quoted(escaped);
}

// A URL up to its path. The password stays out of the file, which is likely to be committed.
std::string ServerOf(const Endpoint& endpoint, const std::string& password_variable) {
  std::string login = PercentEncoded(endpoint.user);
  if (!endpoint.password.empty() || endpoint.options.contains("password")) {
    login += ":${" + password_variable + "}";
    fmt::print(stderr, "Before you use this config: export {}=<the password>\n", password_variable);
  }
  std::vector<std::string> hosts;
  for (const Host& host : endpoint.Hosts()) hosts.push_back(host.Address());
  return fmt::format("{}://{}{}{}/", endpoint.scheme, login, login.empty() ? "" : "@",
                     Join(hosts, ","));
}

UrlOptions TlsOptionsOf(const Config& config) {
  const Tls& tls = config.source.tls;
  if (!tls.enabled) return {};
  UrlOptions options = config.is_postgres() ? UrlOptions{{"sslmode", "verify-full"},
                                                         {"sslrootcert", tls.ca_file},
                                                         {"sslcert", tls.cert_file},
                                                         {"sslkey", tls.key_file}}
                                            : UrlOptions{{"ssl-mode", "VERIFY_IDENTITY"},
                                                         {"ssl-ca", tls.ca_file},
                                                         {"ssl-cert", tls.cert_file},
                                                         {"ssl-key", tls.key_file}};
  std::erase_if(options, [](const auto& option) { return option.second.empty(); });
  return options;
}

std::string SourceUrlOf(const Config& config) {
  std::string url = ServerOf(config.source, "DB_PASSWORD") + PercentEncoded(config.source.database);
  UrlOptions options = TlsOptionsOf(config);
  options.insert(config.source.options.begin(), config.source.options.end());
  char separator = '?';
  for (const auto& [name, value] : options) {
    if (name.ends_with("password")) continue;
    url += std::exchange(separator, '&') + PercentEncoded(name) + "=" + PercentEncoded(value);
  }
  return url;
}

std::string RedisUrlOf(const Endpoint& redis) {
  std::string url = ServerOf(redis, "REDIS_PASSWORD");
  if (redis.options.contains("master")) url += PercentEncoded(redis.options.at("master")) + "/";
  return url + redis.database;
}

void PrintListener(const char* name, const std::optional<Endpoint>& listener, const char* about) {
  const std::string value = listener ? Scalar(listener->Address()) : "off";
  fmt::print("{:<28}# {}\n", fmt::format("{}: {} ", name, value), about);
}

// `text` may have several lines.
void PrintComment(std::string text) {
  std::ranges::replace(text, '\r', ' ');
  for (const std::string_view line : Split(text, '\n')) fmt::print("  # {}\n", line);
}

void PrintEntry(const Config& config, const View& view) {
  const TableSchema& table = *view.schema;
  std::vector<std::string> columns;
  columns.reserve(view.columns.size());
  for (const uint32_t id : view.columns) columns.push_back(Scalar(table.columns[id].name));
  fmt::print("  - table: {}{}\n    key: {}\n{}    # columns: [{}]\n", Scalar(table.name),
             table.estimated_rows == 0 ? "" : "  # " + AboutRows(table.estimated_rows),
             Scalar(KeyTemplateOf(config, view.entry, table)),
             view.entry.adopt ? "    adopt: true\n" : "", Join(columns, ", "));
}

void PrintOtherSchemas(const Catalog& catalog) {
  std::vector<std::string> names;
  for (const TableSchema& table : catalog) {
    if (!table.in_default_schema) names.push_back(Scalar(table.name));
  }
  std::ranges::sort(names);
  if (!names.empty()) PrintComment("In other schemas, to add by name: " + Join(names, ", "));
}

}  // namespace

int Init(const Config& config) {
  const Catalog catalog = MakeSource(config)->Connect()->ReadCatalog();
  const Plan plan = MakePlan(config, catalog);
  const bool all = config.keys.front().table.text == "*";
  if (!plan.missing.empty()) throw Error(plan.missing.front().second);
  if (!all && !plan.problems.empty()) throw Error(plan.problems.front());
  std::string name = config.source.database.substr(0, 32);
  std::ranges::replace_if(name, std::not_fn(IsWordLetter), '_');

  const std::string source = SourceUrlOf(config);
  fmt::print(
      "# Test this with `freshet check`, and start it with `freshet run`.\n"
      "name: {}\nsource: {}\nredis: {}\n\n",
      Scalar(name), source, RedisUrlOf(config.redis));
  PrintListener("gateway", config.gateway, "Redis clients connect here for read-through; or `off`");
  PrintListener("http", config.http, "the console, the API and the metrics; or `off`");
  fmt::print(
      "\n# tables:                   # columns that must never leave the database\n"
      "#   users: {{exclude: [password_hash]}}\n\n"
      "# Each entry keeps a hash for each row. Add `as: json` for a JSON string instead.\n"
      "keys:\n");
  for (const View& view : plan.views) PrintEntry(config, view);
  for (const std::string& notice : plan.notices) PrintComment(notice);
  for (const Error& problem : plan.problems) PrintComment(problem.Describe());
  if (all) PrintOtherSchemas(catalog);
  if (plan.views.empty()) {
    fmt::print(stderr, "The config has no entry: the user sees no table that can be mirrored.\n");
  }
  return kExitOk;
}

}  // namespace freshet::cli
