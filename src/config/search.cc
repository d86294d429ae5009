#include "config/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/reader.h"

namespace freshet {
namespace {

constexpr uint16_t kSearchPort = 9200;
constexpr uint16_t kHttpsPort = 443;
// The servers take 255 bytes, and the name of the real index is longer than its alias.
constexpr size_t kLongestIndexName = 190;

}  // namespace

Endpoint ParseSearchUrl(const std::string& url) {
  if (url.find("://") == url.npos) {
    throw Error(ErrorKind::kConfig, "the address of a search server has no scheme",
                "write http://host:9200 or https://host:9200");
  }
  Endpoint endpoint = Endpoint::Parse(url);
  if (endpoint.scheme != "http" && endpoint.scheme != "https") {
    throw Error(ErrorKind::kConfig,
                fmt::format("a search server does not speak {}", Printable(endpoint.scheme)),
                "write http://host:9200 or https://host:9200");
  }
  if (!endpoint.options.empty()) {
    throw Error(ErrorKind::kConfig, "the address of a search server takes no options after ?",
                "remove them; docs/search.md lists what may go beside `url`");
  }
  endpoint.tls.enabled = endpoint.scheme == "https";
  endpoint.SetDefaultPort(endpoint.tls.enabled ? kHttpsPort : kSearchPort);
  while (endpoint.database.ends_with('/')) endpoint.database.pop_back();
  return endpoint;
}

void CheckIndexName(std::string_view index) {
  const bool has_control = std::ranges::any_of(index, [](unsigned char c) { return c <= ' '; });
  if (index.empty() || index.size() > kLongestIndexName || index != Lower(index) || has_control ||
      index.find_first_of(R"(\/*?"<>|,#:)") != index.npos || index.find_first_of("_-+.") == 0 ||
      index.starts_with("freshet.")) {
    throw Error(ErrorKind::kConfig,
                fmt::format("`{}` cannot name an index", Printable(index.substr(0, 200))),
                R"(give an `index` of up to 190 bytes in lower case, without spaces or any of )"
                R"(\/*?"<>|,#: and not starting with _ - + . or `freshet.`)");
  }
}

namespace config {
namespace {

constexpr int kDeepestDefinition = 64;

// Turns the YAML of `mappings` and `settings` into JSON.
// NOLINTBEGIN(misc-no-recursion): to kDeepestDefinition
class DefinitionReader {
 public:
  explicit DefinitionReader(Reader& reader) : reader_(reader) {}

  SearchMapping Mapping(const Value& value, int depth = 0) {
    SearchMapping mapping;
    for (const Value& member : Members(value, depth)) {
      if (member.option != "properties") {
        mapping.members[member.option] = JsonOf(member, depth + 1);
        continue;
      }
      for (const Value& field : Members(member, depth + 1)) {
        mapping.properties[field.option] = Mapping(field, depth + 2);
      }
    }
    return mapping;
  }

  void Settings(const Value& value, const std::string& prefix, SearchIndex& index, int depth = 0) {
    for (const Value& member : Members(value, depth)) {
      const std::string name = prefix + member.option;
      if (member.node.IsMap()) {
        Settings(member, name + ".", index, depth + 1);
      } else {
        index.settings[name.starts_with("index.") ? name : "index." + name] =
            JsonOf(member, depth + 1);
      }
    }
  }

 private:
  static std::string JsonString(const std::string& text) {
    YAML::Emitter out;
    out << YAML::EscapeAsJson << YAML::DoubleQuoted << text;
    return out.c_str();
  }

  void CheckDepth(const Value& value, int depth) const {
    if (depth <= kDeepestDefinition) return;
    reader_.Fail(value, fmt::format("`{}` lies over 64 levels deep", value.option), "flatten it");
  }

  std::vector<Value> Members(const Value& value, int depth) {
    CheckDepth(value, depth);
    return reader_.Members(value);
  }

  std::string JsonOf(const Value& value, int depth) {
    CheckDepth(value, depth);
    std::vector<std::string> parts;
    if (value.node.IsNull()) return "null";
    if (value.node.IsMap()) {
      for (const Value& member : reader_.Members(value)) {
        parts.push_back(JsonString(member.option) + ":" + JsonOf(member, depth + 1));
      }
      return "{" + Join(parts, ",") + "}";
    }
    if (value.node.IsSequence()) {
      for (const Value& item : reader_.Items(value)) parts.push_back(JsonOf(item, depth + 1));
      return "[" + Join(parts, ",") + "]";
    }
    // The servers read a string wherever they want a number, so only the plainest are left bare.
    const std::string text = reader_.Text(value);
    const auto integer = ParseNumber<int64_t>(text);
    const std::string word = Lower(text);
    const bool bare =
        word == "true" || word == "false" || (integer && std::to_string(*integer) == text);
    return bare && value.node.Tag() != "!" ? word : JsonString(text);
  }

  Reader& reader_;
};

void DescribeMapping(const SearchMapping& mapping, std::string& out) {
  for (const auto& [name, value] : mapping.members) out += PercentEncoded(name) + "=" + value + " ";
  for (const auto& [name, field] : mapping.properties) {
    out += PercentEncoded(name) + "(";
    DescribeMapping(field, out);
    out += ")";
  }
}
// NOLINTEND(misc-no-recursion)

// Empty for an index that is all defaults.
std::string VariantOf(const SearchIndex& index) {
  std::string text;
  DescribeMapping(index.mappings, text);
  DescribeMapping({.members = index.settings}, text);
  return text;
}

KeyEntry ReadIndex(Reader& r, const Value& value, SearchConfig& search) {
  KeyEntry entry{.key = {"", value.line}, .shape = Shape::kJson};
  SearchIndex index;
  DefinitionReader definitions(r);
  Options options = ContentOptions(r, entry);
  options.insert(options.end(),
                 {{"index", [&](const Value& v) { entry.index = r.NameOf(v).text; }},
                  {"id", [&](const Value& v) { entry.key = {r.Text(v), v.line}; }},
                  {"mappings", [&](const Value& v) { index.mappings = definitions.Mapping(v); }},
                  {"settings", [&](const Value& v) { definitions.Settings(v, "", index); }},
                  {"adopt", [&](const Value& v) { entry.adopt = r.Flag(v); }}});
  r.ReadOptions(value, options);
  if (entry.table.text.empty() || entry.table.text == "*") {
    r.Fail(value, "an index needs one `table`", "write {index: orders, table: orders}");
  }
  for (const char* name : {"_source", "_routing"}) {
    if (!index.mappings.members.contains(name)) continue;
    r.Fail(value, fmt::format("`mappings` cannot have `{}`", name),
           "remove it: Freshet reads whole documents back by their `_id` alone");
  }
  if (entry.index.empty()) entry.index = Lower(entry.table.text);
  r.At(value, CheckIndexName, entry.index);
  entry.variant = VariantOf(index);
  if (!search.indexes.try_emplace(entry.index, std::move(index)).second) {
    r.Fail(value, fmt::format("the index `{}` is named twice", entry.index),
           "give each entry an `index` of its own");
  }
  return entry;
}

}  // namespace

void ReadSearch(Reader& reader, const Value& value) {
  SearchConfig search;
  SinkSection section{.kind = SinkKind::kSearch};
  const auto indexes = [&](const Value& v) {
    for (const Value& item : reader.Items(v)) {
      section.entries.push_back(ReadIndex(reader, item, search));
    }
  };
  search.endpoint = reader.ReadEndpoint(
      value, ParseSearchUrl,
      {{"indexes", indexes},
       {"api_key", [&](const Value& v) { search.api_key = reader.Text(v); }},
       {"api_key_file", [&](const Value& v) { search.api_key_file = reader.Text(v); }},
       {"backfill", [&](const Value& v) { section.backfill = reader.ReadBackfill(v); }},
       {"publication", [&](const Value& v) { section.publication = reader.NameOf(v).text; }}});
  if (section.entries.empty()) {
    reader.Fail(value, "`search` has no `indexes`",
                "write {url: \"http://host:9200\", indexes: [{table: orders}]}");
  }
  const Endpoint& endpoint = search.endpoint;
  if (!endpoint.user.empty() && !(search.api_key.empty() && search.api_key_file.empty())) {
    reader.Fail(value, "`search` has both a user and an API key", "keep one of them");
  }
  if (endpoint.user.empty() && !(endpoint.password.empty() && endpoint.password_file.empty())) {
    reader.Fail(value, "`search` has a password and no `user`", "add `user`");
  }
  reader.config().sections.push_back(std::move(section));
  reader.config().search = std::make_shared<SearchConfig>(std::move(search));
}

}  // namespace config
}  // namespace freshet
