#include <fmt/core.h>

#include <set>
#include <utility>

#include "config/reader.h"
#include "config/units.h"

namespace freshet::config {
namespace {

constexpr int kDeepestEmbed = 8;

std::vector<Condition> ReadWhere(Reader& r, const Value& value) {
  std::vector<Condition> conditions;
  for (const Value& member : r.Members(value)) {
    Condition condition{.column = {member.option, member.line}};
    for (const Value& item : r.Items(member, true)) {
      if (item.node.IsNull()) {
        condition.null = true;
        continue;
      }
      const std::string text = r.Text(item);
      const std::string word = item.node.Tag() == "!" ? "" : Lower(text);  // Unless it is quoted.
      if (word == "not null" || word == "is null" || word == "is not null") {
        r.Fail(item, fmt::format("`{}` would be compared with the text `{}`", member.option, text),
               "write null or not_null, or put the text in quotes");
      }
      if (word == "not_null") {
        condition.any_value = true;
      } else {
        condition.values.push_back(text);
      }
    }
    if (member.node.IsSequence() && member.node.size() == 0) {
      r.Fail(member, fmt::format("no row can match an empty list for `{}`", member.option),
             "list some values, or remove it");
    }
    conditions.push_back(std::move(condition));
  }
  return conditions;
}

std::vector<Name> ReadColumns(Reader& r, const Value& value) {
  std::vector<Name> columns = r.Names(value);
  if (columns.empty()) r.Fail(value, "`columns` is empty", "name some, or remove it for all");
  return columns;
}

std::vector<EmbedEntry> ReadEmbeds(Reader& r, const Value& value, int depth) {
  if (depth > kDeepestEmbed) {
    r.Fail(value, fmt::format("embeds nest more than {} deep", kDeepestEmbed),
           "give the inner rows an entry of their own");
  }
  std::vector<EmbedEntry> embeds;
  for (const Value& member : r.Members(value)) {
    EmbedEntry embed{.field = {member.option, member.line}};
    const auto match = [&](const Value& v) {
      for (const Value& pair : r.Members(v)) {
        embed.match.emplace_back(Name{pair.option, pair.line}, r.NameOf(pair));
      }
    };
    r.ReadOptions(member,
                  {{"table", [&](const Value& v) { embed.table = r.NameOf(v); }},
                   {"match", match},
                   {"many", [&](const Value& v) { embed.many = r.Flag(v); }},
                   {"columns", [&](const Value& v) { embed.columns = ReadColumns(r, v); }},
                   {"where", [&](const Value& v) { embed.where = ReadWhere(r, v); }},
                   {"embed", [&](const Value& v) { embed.embeds = ReadEmbeds(r, v, depth + 1); }}});
    if (embed.table.text.empty() || embed.match.empty()) {
      r.Fail(member, fmt::format("the embed `{}` needs a `table` and a `match`", member.option),
             "write {table: customers, match: {id: customer_id}}, with the embedded table's "
             "column on the left");
    }
    embeds.push_back(std::move(embed));
  }
  return embeds;
}

// Refuses the options that mean nothing for the entry's shape.
void CheckShape(const Reader& r, const Value& value, const KeyEntry& entry) {
  const auto only = [&](bool allowed, std::initializer_list<const char*> names, const char* what) {
    for (const char* name : names) {
      if (allowed || !value.node[name]) continue;
      r.Fail(value, fmt::format("`{}` is only for {}", name, what), "remove it, or change `as`");
    }
  };
  only(entry.shape == Shape::kHash || entry.shape == Shape::kJson,
       {"load", "ttl", "refresh_ahead", "write", "delete"}, "hashes and JSON");
  only(entry.shape == Shape::kJson, {"embed"}, "`as: json`");
  only(entry.is_set(), {"member"}, "`as: set` and `as: zset`");
  only(entry.shape == Shape::kSortedSet, {"score"}, "`as: zset`");
  only(entry.shape == Shape::kStream, {"maxlen"}, "`as: stream`");
  only(!entry.is_set(), {"columns"}, "rows and events, and a set holds only its `member`");
  only(!entry.is_feed(), {"consistency"}, "rows and sets");
  if (entry.is_set() && entry.key.text.empty()) {
    r.Fail(value, "a set needs a `key`", "add one, such as \"orders:by_status:{status}\"");
  }
  if (entry.shape == Shape::kSortedSet && entry.score.text.empty()) {
    r.Fail(value, "`as: zset` needs a `score`", "add `score: <a column of numbers or times>`");
  }
  if (!entry.embeds.empty() && entry.write != WriteMode::kNone) {
    r.Fail(value, "a document with embeds cannot be written through the gateway",
           "move `write` to a second entry for the table, with another key and no `embed`");
  }
  if (entry.delete_row && entry.write == WriteMode::kNone) {
    r.Fail(value, "`delete: row` needs `write`", "add `write: through` or `write: behind`");
  }
}

KeyEntry ReadKeyEntry(Reader& r, const Value& value) {
  KeyEntry entry{.key = {"", value.line}};
  std::optional<Shape> shape;
  const auto as = [&](const Value& v) {
    shape = static_cast<Shape>(r.Choice(v, {"hash", "json", "set", "zset", "stream", "channel"}));
  };
  const auto write = [&](const Value& v) {
    entry.write =
        r.Choice(v, {"through", "behind"}) == 0 ? WriteMode::kThrough : WriteMode::kBehind;
  };
  Options options = ContentOptions(r, entry);
  options.insert(
      options.end(),
      {{"key", [&](const Value& v) { entry.key = {r.Text(v), v.line}; }},
       {"as", as},
       {"member", [&](const Value& v) { entry.member = {r.Text(v), v.line}; }},
       {"score", [&](const Value& v) { entry.score = r.NameOf(v); }},
       {"maxlen", [&](const Value& v) { entry.maxlen = r.Count(v); }},
       {"load", [&](const Value& v) { entry.on_demand = r.Choice(v, {"all", "on_demand"}) == 1; }},
       {"ttl", [&](const Value& v) { entry.ttl = r.Parsed(v, ParseDuration); }},
       {"refresh_ahead", [&](const Value& v) { entry.refresh_ahead = r.Flag(v); }},
       {"write", write},
       {"delete", [&](const Value& v) { entry.delete_row = r.Choice(v, {"row", "evict"}) == 0; }},
       {"consistency", [&](const Value& v) { entry.consistency = r.Level(v); }},
       {"adopt", [&](const Value& v) { entry.adopt = r.Flag(v); }}});
  r.ReadOptions(value, options);
  entry.shape = shape.value_or(entry.embeds.empty() ? Shape::kHash : Shape::kJson);
  CheckContent(r, value, entry);
  CheckShape(r, value, entry);
  return entry;
}

QueryEntry ReadQueryEntry(Reader& r, const Value& value) {
  QueryEntry entry;
  r.ReadOptions(value,
                {{"key", [&](const Value& v) { entry.key = {r.Text(v), v.line}; }},
                 {"query", [&](const Value& v) { entry.sql = r.Text(v); }},
                 {"refresh", [&](const Value& v) { entry.refresh = r.Parsed(v, ParseDuration); }},
                 {"adopt", [&](const Value& v) { entry.adopt = r.Flag(v); }}});
  if (entry.key.text.empty() || entry.refresh.count() == 0) {
    r.Fail(value, "a `query` needs a `key` and a `refresh`",
           "write {key: top, query: \"SELECT ...\", refresh: 10s}");
  }
  return entry;
}

}  // namespace

Options ContentOptions(Reader& reader, KeyEntry& entry) {
  return {{"table", [&](const Value& v) { entry.table = reader.NameOf(v); }},
          {"columns", [&](const Value& v) { entry.columns = ReadColumns(reader, v); }},
          {"where", [&](const Value& v) { entry.where = ReadWhere(reader, v); }},
          {"embed", [&](const Value& v) { entry.embeds = ReadEmbeds(reader, v, 1); }}};
}

void CheckContent(const Reader& reader, const Value& value, const KeyEntry& entry) {
  if (entry.table.text.empty()) {
    reader.Fail(value, "this entry names no table",
                "add `table: <name>`, or `table: \"*\"` for all");
  }
  if (entry.table.text == "*" && !(entry.key.text.empty() && entry.columns.empty() &&
                                   entry.where.empty() && entry.embeds.empty())) {
    reader.Fail(value, "`table: \"*\"` cannot have `key`, `columns`, `where` or `embed`",
                "give the table that needs them an entry of its own; \"*\" then leaves it out");
  }
}

void ReadKeys(Reader& reader, const Value& value) {
  for (const Value& item : reader.Items(value)) {
    if (item.node.IsScalar()) {
      reader.Fail(item, "an entry of `keys` is a map, and not a name",
                  "write `- table: <name>`, with a space after the colon");
    }
    if (item.node.IsMap() && item.node["query"]) {
      reader.config().queries.push_back(ReadQueryEntry(reader, item));
    } else {
      reader.config().keys.push_back(ReadKeyEntry(reader, item));
    }
  }
}

void ReadInvalidations(Reader& reader, const Value& value) {
  for (const Value& item : reader.Items(value)) {
    KeyEntry rule{.on_demand = true, .style = CacheStyle::kPlain};
    const auto style = [&](const Value& v) {
      rule.style = static_cast<CacheStyle>(reader.Choice(v, {"plain", "rockscache"}));
    };
    reader.ReadOptions(
        item, {{"key", [&](const Value& v) { rule.key = {reader.Text(v), v.line}; }},
               {"table", [&](const Value& v) { rule.table = reader.NameOf(v); }},
               {"style", style},
               {"ttl", [&](const Value& v) { rule.ttl = reader.Parsed(v, ParseDuration); }},
               {"consistency", [&](const Value& v) { rule.consistency = reader.Level(v); }}});
    if (rule.key.text.empty() || rule.table.text.empty() || rule.table.text == "*") {
      reader.Fail(item, "a rule needs a `key` and one `table`",
                  "write {key: \"users::{id}\", table: users}");
    }
    reader.config().invalidate.push_back(std::move(rule));
  }
}

std::vector<KeyEntry> ReadEventTables(Reader& reader, const Value& value) {
  std::vector<KeyEntry> entries;
  std::set<std::string> seen;
  for (const Name& table : reader.Names(value)) {
    if (!seen.insert(table.text).second) {
      reader.Fail(value, fmt::format("`{}` is named twice", table.text), "keep one of them");
    }
    entries.push_back({.key = {"", table.line}, .table = table, .shape = Shape::kEvents});
  }
  if (entries.empty()) reader.Fail(value, "`tables` is empty", "name some, or write \"*\" for all");
  return entries;
}

}  // namespace freshet::config
