#include "config/config.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "config/environment.h"
#include "config/units.h"
#include "core/text.h"

namespace freshet {
namespace {

// Aliases let a small file stand for a huge one, so the limit is on what is read.
constexpr size_t kMaxValues = 1'000'000;
constexpr size_t kMaxNameLength = 32;

// A node, with what an error needs: the option that it belongs to, and its line.
struct Value {
  YAML::Node node;
  std::string option;
  int line = 0;
};

struct Option {
  std::string_view name;
  std::function<void(const Value&)> read;
};

class ConfigReader {
 public:
  explicit ConfigReader(Config& config) : config_(config) {}

  void ReadRoot(const Value& root);

 private:
  [[noreturn]] void Fail(const Value& at, const std::string& cause, const std::string& cure) const {
    throw config_.ErrorAt(at.line, cause, cure);
  }

  // Runs `parse`, and gives its error the value's line.
  template <typename Parse, typename Input>
  auto At(const Value& value, Parse parse, const Input& input) const {
    try {
      return parse(input);
    } catch (const Error& error) {
      Fail(value, fmt::format("`{}`: {}", value.option, error.cause()), error.cure());
    }
  }

  template <typename Parse>
  auto Parsed(const Value& value, Parse parse) const {
    return At(value, parse, std::string(Trim(Text(value))));
  }

  std::string Text(const Value& value) const;
  Name NameOf(const Value& value) const { return {std::string(Trim(Text(value))), value.line}; }
  size_t Choice(const Value& value, const std::vector<std::string>& words) const;
  bool Flag(const Value& value) const;
  Consistency Level(const Value& value) const;
  std::vector<Value> Items(const Value& value, bool null_is_item = false);
  std::vector<Value> Members(const Value& value);
  std::vector<Name> Names(const Value& value);
  void Count(const Value& value);
  void ReadOptions(const Value& value, const std::vector<Option>& options);

  Endpoint ReadEndpoint(const Value& value, Endpoint (*parse)(const std::string&),
                        std::vector<Option> options);
  void ReadName(const Value& value);
  void ReadNearCache(const Value& value);
  void ReadVerify(const Value& value);
  void ReadWriteBehind(const Value& value);
  void ReadTableRule(const Value& value);
  Condition ReadCondition(const Value& value);
  void ReadKeyEntry(const Value& value);
  void ReadQueryEntry(const Value& value);
  void ReadInvalidation(const Value& value);

  Config& config_;
  size_t values_ = 0;
};

std::string ConfigReader::Text(const Value& value) const {
  if (value.node.IsMap()) {
    Fail(value, fmt::format("`{}` takes a single value, but has a map", value.option),
         "check the indentation, and put a value that starts with { in quotes");
  }
  if (!value.node.IsScalar()) {
    Fail(value, fmt::format("`{}` needs a single value", value.option),
         "give it one value, or remove it");
  }
  return At(value, ExpandEnvironment, value.node.Scalar());
}

size_t ConfigReader::Choice(const Value& value, const std::vector<std::string>& words) const {
  const std::string word = NameOf(value).text;
  const auto found = std::ranges::find(words, Lower(word));
  if (found == words.end()) {
    Fail(value, fmt::format("`{}` cannot be `{}`", value.option, word),
         fmt::format("did you mean `{}`? It takes {}", Nearest(word, words), Join(words, ", ")));
  }
  return static_cast<size_t>(found - words.begin());
}

bool ConfigReader::Flag(const Value& value) const {
  return Choice(value, {"true", "false", "yes", "no", "on", "off"}) % 2 == 0;
}

Consistency ConfigReader::Level(const Value& value) const {
  return static_cast<Consistency>(Choice(value, {"strong", "bounded", "eventual"}));
}

void ConfigReader::Count(const Value& value) {
  if (++values_ > kMaxValues) {
    Fail(value, "the config has more than 1,000,000 values", "split it between deployments");
  }
}

// A single value stands for a list of one.
std::vector<Value> ConfigReader::Items(const Value& value, bool null_is_item) {
  if (value.node.IsNull() && !null_is_item) return {};
  if (!value.node.IsSequence()) return {value};
  std::vector<Value> items;
  for (const YAML::Node& item : value.node) {
    Count(value);
    items.push_back({item, value.option, item.IsNull() ? value.line : item.Mark().line + 1});
  }
  return items;
}

std::vector<Value> ConfigReader::Members(const Value& value) {
  if (!value.node.IsMap() && !value.node.IsNull()) {
    Fail(value, fmt::format("`{}` must be a map of `name: value` pairs", value.option),
         "check the indentation, and put a space after each colon");
  }
  std::vector<Value> members;
  std::set<std::string> seen;
  for (const auto& pair : value.node) {
    Count(value);
    Value member{pair.second, std::string(Trim(pair.first.Scalar())), pair.first.Mark().line + 1};
    if (!seen.insert(member.option).second) {
      Fail(member, fmt::format("`{}` is given twice", member.option), "keep one of them");
    }
    members.push_back(std::move(member));
  }
  return members;
}

std::vector<Name> ConfigReader::Names(const Value& value) {
  std::vector<Name> names;
  for (const Value& item : Items(value)) names.push_back(NameOf(item));
  return names;
}

void ConfigReader::ReadOptions(const Value& value, const std::vector<Option>& options) {
  for (const Value& member : Members(value)) {
    const auto option = std::ranges::find(options, member.option, &Option::name);
    if (option != options.end()) {
      option->read(member);
      continue;
    }
    std::vector<std::string> names;
    names.reserve(options.size());
    for (const Option& known : options) names.emplace_back(known.name);
    // Without a space after its colon, a whole URL with its password is read as the name.
    const std::string shown = member.option.substr(0, member.option.find(':'));
    Fail(member, fmt::format("unknown option `{}`", shown),
         shown == member.option ? fmt::format("did you mean `{}`? The options here are {}",
                                              Nearest(shown, names), Join(names, ", "))
                                : "put a space after the colon");
  }
}

Endpoint ConfigReader::ReadEndpoint(const Value& value, Endpoint (*parse)(const std::string&),
                                    std::vector<Option> options) {
  if (!value.node.IsMap()) return Parsed(value, parse);
  Endpoint endpoint;
  Endpoint login;
  options.insert(options.begin(),
                 {{"url", [&](const Value& v) { endpoint = Parsed(v, parse); }},
                  {"user", [&](const Value& v) { login.user = Text(v); }},
                  {"password", [&](const Value& v) { login.password = Text(v); }},
                  {"password_file", [&](const Value& v) { login.password_file = Text(v); }}});
  ReadOptions(value, options);
  if (endpoint.scheme.empty()) {
    Fail(value, fmt::format("`{}` has no `url`", value.option), "add `url: <its address>`");
  }
  if (!login.user.empty()) endpoint.user = login.user;
  if (!login.password.empty()) endpoint.password = login.password;
  endpoint.password_file = login.password_file;
  return endpoint;
}

void ConfigReader::ReadName(const Value& value) {
  config_.name = NameOf(value).text;
  const std::string lower = Lower(config_.name);
  if (lower.empty() || lower.size() > kMaxNameLength ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != lower.npos) {
    Fail(value, fmt::format("`{}` cannot be a `name`", config_.name),
         "use 1 to 32 letters, digits, dots, dashes and underscores");
  }
}

void ConfigReader::ReadNearCache(const Value& value) {
  const auto size = [&](const Value& v) {
    config_.near_cache_bytes = Lower(NameOf(v).text) == "off" ? 0 : Parsed(v, ParseSize);
  };
  if (!value.node.IsMap()) {
    size(value);
    return;
  }
  const auto sync = [&](const Value& v) {
    config_.near_cache_sync = static_cast<NearCacheSync>(Choice(v, {"invalidate", "update"}));
  };
  ReadOptions(value, {{"size", size}, {"sync", sync}});
  if (!value.node["size"]) Fail(value, "`near_cache` has no `size`", "add `size: 256MB`");
}

void ConfigReader::ReadVerify(const Value& value) {
  ReadOptions(value,
              {{"every", [&](const Value& v) { config_.verify_every = Parsed(v, ParseDuration); }},
               {"repair", [&](const Value& v) { config_.verify_repair = Flag(v); }}});
  if (config_.verify_every.count() == 0) Fail(value, "`verify` has no `every`", "add `every: 1h`");
}

void ConfigReader::ReadWriteBehind(const Value& value) {
  const auto max_queue = [&](const Value& v) {
    config_.write_behind_max_queue = ParseNumber<uint64_t>(NameOf(v).text).value_or(0);
    if (config_.write_behind_max_queue == 0) {
      Fail(v, "`max_queue` is not a number of writes", "write digits alone, such as 1000000");
    }
  };
  ReadOptions(value, {{"max_queue", max_queue}});
}

void ConfigReader::ReadTableRule(const Value& value) {
  TableRule rule{.table = {value.option, value.line}};
  ReadOptions(value, {{"exclude", [&](const Value& v) { rule.exclude = Names(v); }}});
  config_.tables.push_back(std::move(rule));
}

Condition ConfigReader::ReadCondition(const Value& value) {
  Condition condition{.column = {value.option, value.line}};
  for (const Value& item : Items(value, true)) {
    const bool quoted = item.node.Tag() == "!";
    if (item.node.IsNull()) {
      condition.null = true;
    } else if (!quoted && Lower(Text(item)) == "not_null") {
      condition.any_value = true;
    } else {
      condition.values.push_back(Text(item));
    }
  }
  return condition;
}

void ConfigReader::ReadKeyEntry(const Value& value) {
  KeyEntry entry{.key = {"", value.line}};
  const auto where = [&](const Value& v) {
    for (const Value& member : Members(v)) entry.where.push_back(ReadCondition(member));
  };
  const auto columns = [&](const Value& v) {
    entry.columns = Names(v);
    if (entry.columns.empty()) Fail(v, "`columns` is empty", "name some, or remove it for all");
  };
  const auto write = [&](const Value& v) {
    entry.write = Choice(v, {"through", "behind"}) == 0 ? WriteMode::kThrough : WriteMode::kBehind;
  };
  ReadOptions(
      value,
      {{"key", [&](const Value& v) { entry.key = {Text(v), v.line}; }},
       {"table", [&](const Value& v) { entry.table = NameOf(v); }},
       {"as",
        [&](const Value& v) { entry.shape = static_cast<Shape>(Choice(v, {"hash", "json"})); }},
       {"columns", columns},
       {"where", where},
       {"load", [&](const Value& v) { entry.on_demand = Choice(v, {"all", "on_demand"}) == 1; }},
       {"ttl", [&](const Value& v) { entry.ttl = Parsed(v, ParseDuration); }},
       {"refresh_ahead", [&](const Value& v) { entry.refresh_ahead = Flag(v); }},
       {"write", write},
       {"delete", [&](const Value& v) { entry.delete_row = Choice(v, {"row", "evict"}) == 0; }},
       {"consistency", [&](const Value& v) { entry.consistency = Level(v); }},
       {"adopt", [&](const Value& v) { entry.adopt = Flag(v); }}});
  if (entry.table.text.empty()) {
    Fail(value, "this entry names no table", "add `table: <name>`, or `table: \"*\"` for all");
  }
  if (entry.table.text == "*" &&
      !(entry.key.text.empty() && entry.columns.empty() && entry.where.empty())) {
    Fail(value, "`table: \"*\"` cannot have `key`, `columns` or `where`",
         "give the table that needs them an entry of its own; \"*\" then leaves it out");
  }
  if (entry.delete_row && entry.write == WriteMode::kNone) {
    Fail(value, "`delete: row` needs `write`", "add `write: through` or `write: behind`");
  }
  config_.keys.push_back(std::move(entry));
}

void ConfigReader::ReadQueryEntry(const Value& value) {
  QueryEntry entry;
  ReadOptions(value,
              {{"key", [&](const Value& v) { entry.key = {Text(v), v.line}; }},
               {"query", [&](const Value& v) { entry.sql = Text(v); }},
               {"refresh", [&](const Value& v) { entry.refresh = Parsed(v, ParseDuration); }},
               {"adopt", [&](const Value& v) { entry.adopt = Flag(v); }}});
  if (entry.key.text.empty() || entry.refresh.count() == 0) {
    Fail(value, "a `query` needs a `key` and a `refresh`",
         "write {key: top, query: \"SELECT ...\", refresh: 10s}");
  }
  config_.queries.push_back(std::move(entry));
}

void ConfigReader::ReadInvalidation(const Value& value) {
  KeyEntry rule{.on_demand = true, .style = CacheStyle::kPlain};
  const auto style = [&](const Value& v) {
    rule.style = static_cast<CacheStyle>(Choice(v, {"plain", "rockscache"}));
  };
  ReadOptions(value, {{"key", [&](const Value& v) { rule.key = {Text(v), v.line}; }},
                      {"table", [&](const Value& v) { rule.table = NameOf(v); }},
                      {"style", style},
                      {"ttl", [&](const Value& v) { rule.ttl = Parsed(v, ParseDuration); }},
                      {"consistency", [&](const Value& v) { rule.consistency = Level(v); }}});
  if (rule.key.text.empty() || rule.table.text.empty() || rule.table.text == "*") {
    Fail(value, "a rule needs a `key` and one `table`",
         "write {key: \"users::{id}\", table: users}");
  }
  config_.invalidate.push_back(std::move(rule));
}

void ConfigReader::ReadRoot(const Value& root) {
  Config& c = config_;
  const Option publication{"publication", [&](const Value& v) { c.publication = NameOf(v).text; }};
  const auto tables = [&](const Value& v) {
    for (const Value& rule : Members(v)) ReadTableRule(rule);
  };
  const auto invalidate = [&](const Value& v) {
    for (const Value& item : Items(v)) ReadInvalidation(item);
  };
  const auto keys = [&](const Value& v) {
    for (const Value& item : Items(v)) {
      if (item.node.IsMap() && item.node["query"]) {
        ReadQueryEntry(item);
      } else {
        ReadKeyEntry(item);
      }
    }
  };
  ReadOptions(
      root, {{"name", [&](const Value& v) { ReadName(v); }},
             {"source",
              [&](const Value& v) { c.source = ReadEndpoint(v, ParseSourceUrl, {publication}); }},
             {"redis", [&](const Value& v) { c.redis = ReadEndpoint(v, ParseRedisUrl, {}); }},
             {"gateway", [&](const Value& v) { c.gateway = Parsed(v, ParseListenAddress); }},
             {"http", [&](const Value& v) { c.http = Parsed(v, ParseListenAddress); }},
             {"data_dir", [&](const Value& v) { c.data_dir = Text(v); }},
             {"consistency", [&](const Value& v) { c.consistency = Level(v); }},
             {"max_staleness", [&](const Value& v) { c.max_staleness = Parsed(v, ParseDuration); }},
             {"near_cache", [&](const Value& v) { ReadNearCache(v); }},
             {"write_behind", [&](const Value& v) { ReadWriteBehind(v); }},
             {"verify", [&](const Value& v) { ReadVerify(v); }},
             {"tables", tables},
             {"keys", keys},
             {"invalidate", invalidate}});
  if (c.source.scheme.empty()) {
    Fail(root, "`source` is missing", "add `source: mysql://user:password@host/database`");
  }
  if (c.redis.scheme.empty()) Fail(root, "`redis` is missing", "add `redis: redis://host:6379`");
  if (!c.publication.empty() && !c.is_postgres()) {
    Fail(root, "only PostgreSQL has a `publication`", "remove it from `source`");
  }
}

}  // namespace

Error Config::ErrorAt(int line, const std::string& cause, const std::string& cure) const {
  if (path.empty()) return {ErrorKind::kConfig, cause, cure};
  return {ErrorKind::kConfig, fmt::format("{}:{}: {}", path, line, cause), cure};
}

Config ParseConfig(const std::string& text, const std::string& path) {
  Config config;
  config.path = path;
  if (text.find('\r') != text.npos && text.find('\n') == text.npos) {
    throw config.ErrorAt(1, "the lines end in a bare carriage return",
                         "save it with LF or CRLF line endings");
  }
  std::vector<YAML::Node> documents;
  try {
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    throw config.ErrorAt(error.mark.line + 1, "not valid YAML: " + Printable(error.msg),
                         "indent with spaces, not tabs, and put values with { } * or `: ` in "
                         "straight quotes, such as \"user:{id}\"");
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1) {
    throw config.ErrorAt(documents[1].Mark().line + 1, "a second YAML document starts here",
                         "remove the `---` above it");
  }
  const YAML::Node root = documents.empty() ? YAML::Node(YAML::NodeType::Null) : documents[0];
  ConfigReader(config).ReadRoot({root, "the config", 1});
  return config;
}

Config LoadConfig(const std::string& path) { return ParseConfig(ReadFile(path), path); }

}  // namespace freshet
