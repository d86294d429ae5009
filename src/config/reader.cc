#include "config/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "config/environment.h"

namespace freshet::config {
namespace {

// Aliases let a small file stand for a huge one, so the limit is on what is read.
constexpr size_t kMaxValues = 1'000'000;
constexpr size_t kMaxTextBytes = size_t{32} << 20;

}  // namespace

std::string Reader::Text(const Value& value) const {
  if (value.node.IsMap()) {
    Fail(value, fmt::format("`{}` takes a single value, but has a map", value.option),
         "check the indentation, and put a value that starts with { in quotes");
  }
  if (!value.node.IsScalar()) {
    Fail(value, fmt::format("`{}` needs a single value", value.option),
         "give it one value, or remove it");
  }
  std::string text = At(value, ExpandEnvironment, value.node.Scalar());
  TallyText(value, text.size());
  return text;
}

size_t Reader::Choice(const Value& value, const std::vector<std::string>& words) const {
  const std::string word = NameOf(value).text;
  const auto found = std::ranges::find(words, Lower(word));
  if (found == words.end()) {
    Fail(value, fmt::format("`{}` cannot be `{}`", value.option, word),
         fmt::format("did you mean `{}`? It takes {}", Nearest(word, words), Join(words, ", ")));
  }
  return static_cast<size_t>(found - words.begin());
}

bool Reader::Flag(const Value& value) const {
  return Choice(value, {"true", "false", "yes", "no", "on", "off"}) % 2 == 0;
}

Consistency Reader::Level(const Value& value) const {
  return static_cast<Consistency>(Choice(value, {"strong", "bounded", "eventual"}));
}

void Reader::Tally(const Value& value) {
  if (++values_ > kMaxValues) {
    Fail(value, "the config has more than 1,000,000 values", "split it between deployments");
  }
}

void Reader::TallyText(const Value& value, size_t bytes) const {
  text_bytes_ += bytes;
  if (text_bytes_ > kMaxTextBytes) {
    Fail(value, "with its aliases and variables written out, the config is larger than 32 MB",
         "repeat less in it");
  }
}

std::vector<Value> Reader::Items(const Value& value, bool null_is_item) {
  if (value.node.IsNull() && !null_is_item) return {};
  if (!value.node.IsSequence()) return {value};
  std::vector<Value> items;
  for (const YAML::Node& item : value.node) {
    Tally(value);
    TallyText(value, value.option.size());
    items.push_back({item, value.option, item.IsNull() ? value.line : item.Mark().line + 1});
  }
  return items;
}

std::vector<Value> Reader::Members(const Value& value) {
  if (!value.node.IsMap() && !value.node.IsNull()) {
    Fail(value, fmt::format("`{}` must be a map of `name: value` pairs", value.option),
         "check the indentation, and put a space after each colon");
  }
  std::vector<Value> members;
  std::set<std::string> seen;
  for (const auto& pair : value.node) {
    Tally(value);
    Value member{pair.second, std::string(Trim(pair.first.Scalar())), pair.first.Mark().line + 1};
    TallyText(member, member.option.size());
    if (member.option == "<<") {
      Fail(member, "YAML's merge key `<<` is not supported",
           "write the options out; an alias may stand for a whole value");
    }
    if (!seen.insert(member.option).second) {
      Fail(member, fmt::format("`{}` is given twice", member.option), "keep one of them");
    }
    members.push_back(std::move(member));
  }
  return members;
}

std::vector<Name> Reader::Names(const Value& value) {
  std::vector<Name> names;
  for (const Value& item : Items(value)) names.push_back(NameOf(item));
  return names;
}

void Reader::ReadOptions(const Value& value, const Options& options) {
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

uint64_t Reader::Count(const Value& value) const {
  const uint64_t count = ParseNumber<uint64_t>(NameOf(value).text).value_or(0);
  if (count == 0) {
    Fail(value, fmt::format("`{}` is not a number above zero", value.option),
         "write digits alone, such as 100000");
  }
  return count;
}

Endpoint Reader::ReadEndpoint(const Value& value,
                              const std::function<Endpoint(const std::string&)>& parse,
                              Options options, std::string_view address_option) {
  if (!value.node.IsMap()) return Parsed(value, parse);
  std::optional<Endpoint> endpoint;
  Endpoint login;
  std::optional<Tls> tls;
  const auto address = [&](const Value& v) {
    std::vector<std::string> parts;
    for (const Name& part : Names(v)) parts.push_back(part.text);
    endpoint = At(v, parse, Join(parts, ","));
  };
  options.insert(options.begin(),
                 {{address_option, address},
                  {"user", [&](const Value& v) { login.user = Text(v); }},
                  {"password", [&](const Value& v) { login.password = Text(v); }},
                  {"password_file", [&](const Value& v) { login.password_file = Text(v); }},
                  {"tls", [&](const Value& v) { tls = ReadTls(v); }}});
  ReadOptions(value, options);
  if (!login.password.empty() && !login.password_file.empty()) {
    Fail(value, "`password` and `password_file` are both given", "keep one of them");
  }
  if (!endpoint) {
    Fail(value, fmt::format("`{}` has no `{}`", value.option, address_option),
         fmt::format("add `{}: <its address>`", address_option));
  }
  if (tls && !tls->enabled && endpoint->tls.enabled) {
    Fail(value, "the address asks for TLS, and `tls` turns it off", "change one of them");
  }
  if (!login.user.empty()) endpoint->user = login.user;
  if (!login.password.empty()) endpoint->password = login.password;
  endpoint->password_file = login.password_file;
  if (tls) endpoint->tls = *tls;
  return *endpoint;
}

Tls Reader::ReadTls(const Value& value) {
  if (!value.node.IsMap()) return {.enabled = Flag(value)};
  Tls tls{.enabled = true};
  ReadOptions(value, {{"ca_file", [&](const Value& v) { tls.ca_file = Text(v); }},
                      {"cert_file", [&](const Value& v) { tls.cert_file = Text(v); }},
                      {"key_file", [&](const Value& v) { tls.key_file = Text(v); }}});
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    Fail(value, "`cert_file` and `key_file` go together", "give both; they may be one file");
  }
  return tls;
}

BackfillRule Reader::ReadBackfill(const Value& value) {
  if (!value.node.IsMap()) return {.enabled = Flag(value)};
  BackfillRule rule;
  ReadOptions(value, {{"rate", [&](const Value& v) { rule.rows_per_second = Count(v); }}});
  return rule;
}

}  // namespace freshet::config
