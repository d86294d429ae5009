#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "cli/commands.h"
#include "cli/progress.h"
#include "core/text.h"
#include "service/wiring.h"
#include "views/binding.h"
#include "views/json.h"

namespace freshet::cli {
namespace {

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

// The password stays out of the file, which is likely to be committed.
std::string UrlOf(const Endpoint& endpoint, const std::string& password_variable) {
  std::string login = PercentEncoded(endpoint.user);
  if (!endpoint.password.empty()) {
    login += ":${" + password_variable + "}";
    fmt::print(stderr, "Before you use this config: export {}=<the password>\n", password_variable);
  }
  std::string url = fmt::format("{}://{}{}{}/{}", endpoint.scheme, login, login.empty() ? "" : "@",
                                endpoint.Address(), PercentEncoded(endpoint.database));
  char separator = '?';
  for (const auto& [name, value] : endpoint.options) {
    if (name.ends_with("password")) continue;
    url += std::exchange(separator, '&') + PercentEncoded(name) + "=" + PercentEncoded(value);
  }
  return url;
}

std::string OneLine(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
  return text;
}

void PrintEntry(const TableSchema& table) {
  if (table.problem) {
    fmt::print("  # Left out: {}\n  #   fix: {}\n", OneLine(table.problem->cause()),
               OneLine(table.problem->cure()));
    return;
  }
  std::vector<std::string> columns;
  for (const Column& column : table.columns) {
    if (!column.hidden) columns.push_back(Scalar(column.name));
  }
  fmt::print("  - table: {}  # {}\n    key: {}\n    # columns: [{}]\n", Scalar(table.name),
             AboutRows(table.estimated_rows), Scalar(KeyTemplateOf({}, {}, table)),
             Join(columns, ", "));
}

}  // namespace

int Init(const Config& config) {
  Catalog catalog = MakeSource(config)->Connect()->ReadCatalog();
  std::ranges::sort(catalog, {}, &TableSchema::name);
  std::string name = config.source.database.substr(0, 32);
  std::ranges::replace_if(name, std::not_fn(IsWordLetter), '_');

  fmt::print(
      "# Test this with `freshet check`, and start it with `freshet run`.\n"
      "name: {}\nsource: {}\nredis: {}\n\n"
      "# gateway: 127.0.0.1:6380   # Redis clients connect here for read-through; or `off`\n"
      "# http: 127.0.0.1:8380      # health checks; or `off`\n\n"
      "# tables:                   # columns that must never leave the database\n"
      "#   users: {{exclude: [password_hash]}}\n\n"
      "# Each entry keeps a hash for each row. Add `as: json` for a JSON string instead.\n"
      "keys:\n",
      Scalar(name), UrlOf(config.source, "DB_PASSWORD"), UrlOf(config.redis, "REDIS_PASSWORD"));
  for (const TableSchema& table : catalog) {
    const bool wanted = std::ranges::any_of(config.keys, [&](const KeyEntry& entry) {
      return entry.table.text == table.name || (entry.table.text == "*" && table.in_default_schema);
    });
    if (wanted) PrintEntry(table);
  }
  return kExitOk;
}

}  // namespace freshet::cli
