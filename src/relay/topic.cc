#include "relay/topic.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/kafka_source.h"
#include "core/text.h"
#include "debezium/names.h"
#include "pipeline/survey.h"

namespace freshet::relay {
namespace {

using debezium::decoding::Encoding;
using debezium::decoding::Field;

// What follows the prefix in the name of a table's topic: <database or schema>.<table>.
struct Suffix {
  std::string qualified;

  std::string bare() const { return qualified.substr(qualified.find('.') + 1); }

  bool IsNamedBy(std::string_view table) const {
    const std::string name = debezium::TopicSpelling(table);
    return name == qualified || name == bare();
  }
};

std::vector<KeyEntry> EntriesOf(const Config& config) {
  std::vector<KeyEntry> entries = config.keys;
  entries.insert(entries.end(), config.invalidate.begin(), config.invalidate.end());
  return entries;
}

Topic NarrowTo(const Config& config, const Suffix& suffix, bool bare_is_shared) {
  Topic topic{.table = bare_is_shared ? suffix.qualified : suffix.bare(), .config = config};
  const auto names_it = [&](const auto& entry) { return suffix.IsNamedBy(entry.table.text); };
  const bool named = std::ranges::any_of(config.keys, names_it);
  Config& own = topic.config;
  std::erase_if(own.keys, [&](const KeyEntry& entry) {
    return entry.table.text == "*" ? named : !names_it(entry);
  });
  std::erase_if(own.invalidate, std::not_fn(names_it));
  std::erase_if(own.tables, std::not_fn(names_it));
  if (named) topic.table = own.keys.front().table.text;
  for (KeyEntry& entry : own.keys) entry.table.text = topic.table;
  for (KeyEntry& rule : own.invalidate) rule.table.text = topic.table;
  for (TableRule& rule : own.tables) rule.table.text = topic.table;
  topic.decoding = {
      .postgres = config.kafka_source->postgres.value_or(suffix.qualified.starts_with("public.")),
      .keep_added_fields = config.kafka_source->keep_added_fields};
  return topic;
}

std::string NoTopicYet(const Config& config, const std::string& table,
                       const std::vector<Suffix>& suffixes) {
  const std::string& prefix = config.kafka_source->prefix;
  const bool qualified = table.find('.') != table.npos;
  std::vector<std::string> names;
  names.reserve(suffixes.size());
  for (const Suffix& suffix : suffixes)
    names.push_back(qualified ? suffix.qualified : suffix.bare());
  return fmt::format("table {} has no topic {}.{}{} yet; {}", table, prefix,
                     qualified ? "" : "<database>.", debezium::TopicSpelling(table),
                     names.empty()
                         ? fmt::format("no table's topic starts with `{}.`", prefix)
                         : fmt::format("the nearest that has one is `{}`", Nearest(table, names)));
}

void CheckTableNames(const Config& config, const std::vector<Suffix>& suffixes, Topics& topics) {
  const auto matches = [&](const Name& table) {
    std::vector<std::string> names;
    for (const Suffix& suffix : suffixes) {
      if (suffix.IsNamedBy(table.text)) names.push_back(suffix.qualified);
    }
    return names;
  };
  std::set<std::string> seen{"*"};
  for (const KeyEntry& entry : EntriesOf(config)) {
    if (!seen.insert(entry.table.text).second) continue;
    const std::vector<std::string> names = matches(entry.table);
    if (names.empty()) {
      topics.missing[entry.table.text] = NoTopicYet(config, entry.table.text, suffixes);
    }
    if (names.size() < 2) continue;
    topics.problems.push_back(config.ErrorAt(
        entry.table.line, fmt::format("several topics have a table `{}`", entry.table.text),
        "write " + Join(names, " or ")));
  }
  for (const SinkSection& section : config.sections) {
    for (const KeyEntry& entry : section.entries) seen.insert(entry.table.text);
  }
  // A misspelt name would let the columns through.
  for (const TableRule& rule : config.tables) {
    if (seen.contains(rule.table.text) || !matches(rule.table).empty()) continue;
    topics.problems.push_back(
        config.ErrorAt(rule.table.line, fmt::format("no topic has a table `{}`", rule.table.text),
                       "correct the name under `tables`, or make its topic first"));
  }
}

// Only Freshet's Kafka sink, which is known by its topic of gaps, waits until a change is visible.
void CheckGate(const Topic& topic, Topics& topics) {
  const Config& config = topic.config;
  if (config.invalidate.empty() || topics.has_gaps || config.kafka_source->early_invalidation)
    return;
  topics.problems.push_back(config.ErrorAt(
      config.invalidate.front().table.line,
      fmt::format("Freshet does not write {}, so a record can come before a SELECT sees its "
                  "change, and after `invalidate` the application would cache the old row again",
                  topic.name),
      "put `invalidate` in a config whose `source` is the database, or have Freshet's `kafka` sink "
      "write the topic; if your keys expire soon enough, add `early_invalidation: true` to the "
      "source"));
}

std::set<std::string> ColumnsNamedIn(const Config& config) {
  std::set<std::string> names;
  for (const TableRule& rule : config.tables) {
    for (const Name& column : rule.exclude) names.insert(column.text);
  }
  for (const KeyEntry& entry : EntriesOf(config)) {
    for (const Name& column : entry.columns) names.insert(column.text);
    for (const Condition& condition : entry.where) names.insert(condition.column.text);
    if (!entry.score.text.empty()) names.insert(entry.score.text);
    for (const Name* text : {&entry.key, &entry.member}) {
      try {
        for (const std::string& name : TemplateParts::Parse(text->text).names) names.insert(name);
      } catch (const Error&) {  // Binding the entry reports it, with its line.
      }
    }
  }
  return names;
}

}  // namespace

std::string Topic::DefinitionOf(const KeyEntry& entry) const {
  if (is_feed()) return "events";  // What a feed has been given is never given again.
  Key facts{table,
            entry.key.text,
            entry.member.text,
            entry.score.text,
            entry.index,
            entry.variant,
            fmt::format("{} {} {} {} {}", static_cast<int>(entry.shape), entry.ttl.count(),
                        entry.style.has_value(), decoding.postgres, decoding.keep_added_fields)};
  for (const Name& column : entry.columns) facts.push_back("value " + column.text);
  for (const Condition& c : entry.where) {
    facts.push_back(
        fmt::format("where {} {} {} {}", c.column.text, c.any_value, c.null, Pack(c.values)));
  }
  for (const TableRule& rule : config.tables) {
    for (const Name& column : rule.exclude) facts.push_back("exclude " + column.text);
  }
  return HashHex(Pack(facts));
}

std::set<std::string> Topic::Definitions() const {
  std::set<std::string> definitions;
  for (const KeyEntry& entry : EntriesOf(config)) definitions.insert(DefinitionOf(entry));
  return definitions;
}

std::unique_ptr<const Plan> Topic::Bind(
    const debezium::Layout& layout,
    const std::function<std::optional<debezium::Layout>()>& newest) const {
  std::vector<Field> fields = layout.fields;
  std::set<std::string> lacking = ColumnsNamedIn(config);
  for (const Field& field : fields) lacking.erase(field.name);
  if (!layout.whole) {
    for (const std::string& column : lacking) fields.push_back({column});
  } else if (!lacking.empty()) {
    const debezium::Layout now = newest().value_or(layout);
    std::ranges::copy_if(now.fields, std::back_inserter(fields),
                         [&](const Field& field) { return lacking.contains(field.name); });
  }

  TableSchema schema{.name = table, .bare_name = table, .key = layout.key};
  for (Field& field : fields) {
    const auto scores = [&](const KeyEntry& entry) { return entry.score.text == field.name; };
    if (field.encoding == Encoding::kUnknown && std::ranges::any_of(config.keys, scores)) {
      field.encoding = Encoding::kNumber;
    }
    schema.columns.push_back(field.ToColumn());
  }
  if (layout.flat) {
    schema.lacks_old_values.emplace(
        ErrorKind::kConfig, fmt::format("the records of {} are flat", name),
        "send Debezium's whole envelope, or name only the columns of the record's key");
  }
  auto plan = std::make_unique<const Plan>(MakePlan(config, {schema}));
  if (!plan->problems.empty()) throw Combine(plan->problems);
  return plan;
}

Topics MatchTopics(const Config& config, const std::map<std::string, int32_t>& cluster) {
  const std::string prefix = config.kafka_source->prefix + ".";
  std::vector<Suffix> suffixes;
  std::map<std::string, size_t> bare_uses;
  for (const auto& [name, partitions] : cluster) {
    if (!name.starts_with(prefix) || partitions == 0) continue;
    const Suffix suffix{name.substr(prefix.size())};
    if (suffix.qualified.find('.') == std::string::npos) continue;
    suffixes.push_back(suffix);
    ++bare_uses[suffix.bare()];
  }
  Topics topics{.has_gaps = cluster.contains(debezium::GapsTopicOf(config.kafka_source->prefix))};
  CheckTableNames(config, suffixes, topics);
  for (const Suffix& suffix : suffixes) {
    Topic topic = NarrowTo(config, suffix, bare_uses[suffix.bare()] > 1);
    topic.name = prefix + suffix.qualified;
    topic.partitions = cluster.at(topic.name);
    CheckGate(topic, topics);
    if (topic.config.keys.empty() && topic.config.invalidate.empty()) {
      topics.unmapped.push_back(std::move(topic));
    } else {
      topics.found.emplace(prefix + suffix.qualified, std::move(topic));
    }
  }
  return topics;
}

std::vector<Error> NeedsOfDatabase(const Config& config) {
  std::vector<Error> problems;
  const auto refuse = [&](bool used, int line, std::string_view option) {
    if (!used) return;
    problems.push_back(config.ErrorAt(
        line, fmt::format("`{}` needs a database, and the source is Kafka", option),
        "remove it, or put it in a config whose `source` is mysql:// or postgres://"));
  };
  const int first = config.keys.empty() ? 1 : config.keys.front().table.line;
  refuse(config.sink == SinkKind::kKafka || config.sink == SinkKind::kKurrentDb, first,
         NameOf(config.sink));
  refuse(config.verify_every.count() > 0, 1, "verify");
  refuse(!config.backfill.enabled || config.backfill.rows_per_second > 0, first, "backfill");
  for (const QueryEntry& query : config.queries) refuse(true, query.key.line, "query");
  for (const KeyEntry& entry : config.keys) {
    const int line = entry.table.line;
    refuse(!entry.embeds.empty(), line, "embed");
    refuse(entry.on_demand, line, "load: on_demand");
    refuse(entry.refresh_ahead, line, "refresh_ahead");
    refuse(entry.write != WriteMode::kNone, line, "write");
    refuse(entry.delete_row, line, "delete: row");
    refuse(entry.shape == Shape::kStream, line, "as: stream");
    refuse(entry.shape == Shape::kChannel, line, "as: channel");
  }
  return problems;
}

}  // namespace freshet::relay
