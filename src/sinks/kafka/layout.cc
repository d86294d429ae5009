#include "sinks/kafka/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "debezium/encoder.h"
#include "debezium/names.h"

namespace freshet::kafka {
namespace {

constexpr size_t kLongestTopicName = 249;

void CheckRecords(const Layout& layout, const Plan& plan, std::vector<Error>& problems) {
  const Config& config = layout.config;
  std::map<std::string, std::string> tables;
  for (const View& feed : plan.feeds) {
    const std::string& table = feed.schema->name;
    const int line = feed.entry.table.line;
    try {
      const std::string topic = debezium::Encoder(config, feed, layout.format).topic();
      std::string spelling = topic;
      std::ranges::replace(spelling, '.', '_');  // Kafka refuses two names that differ only so.
      if (const auto [other, is_new] = tables.emplace(spelling, table); !is_new) {
        problems.push_back(config.ErrorAt(
            line, fmt::format("{} and {} would share the topic {}", other->second, table, topic),
            "rename one of the tables, or leave it out of `tables`"));
      } else if (topic.size() > kLongestTopicName) {
        problems.push_back(
            config.ErrorAt(line, fmt::format("the name of the topic {} is over 249 letters", topic),
                           "choose a shorter `prefix`"));
      }
    } catch (const Error& error) {
      problems.push_back(config.ErrorAt(line, error.cause(), error.cure()));
      return;  // It would be the same for every table.
    }
  }
}

void CheckPolicies(const Layout& layout, const std::vector<TopicSpec>& tables, Admin& admin,
                   std::vector<Error>& problems) {
  std::vector<TopicSpec> topics{layout.checkpoint};
  if (layout.kafka.truncates) topics.insert(topics.end(), tables.begin(), tables.end());
  std::vector<std::string> existing;
  for (const TopicSpec& topic : topics) {
    if (admin.Partitions(topic.name) > 0) existing.push_back(topic.name);
  }
  std::map<std::string, std::string> policies = admin.CleanupPolicies(existing);
  for (TopicSpec& topic : topics) {
    const std::string& policy =
        policies.try_emplace(topic.name, topic.config["cleanup.policy"]).first->second;
    if (topic.name == layout.checkpoint.name) {
      if (policy == "compact") continue;
      problems.emplace_back(
          ErrorKind::kConfig,
          fmt::format("the topic {} would let the checkpoint expire", topic.name),
          fmt::format("kafka-configs.sh --alter --topic {} --add-config cleanup.policy=compact",
                      topic.name));
    } else if (policy.find("compact") != policy.npos) {
      problems.emplace_back(
          ErrorKind::kConfig,
          fmt::format(
              "the topic {} is compacted, so it refuses a truncate's record, which has no key",
              topic.name),
          "remove `truncates`: each is then reported as a gap");
    }
  }
}

}  // namespace

Layout::Layout(const Config& config) : config(config), kafka(*config.kafka), format(kafka.format) {
  if (format.prefix.empty()) format.prefix = config.name;
  // Only closed segments are compacted, and each start reads the whole topic.
  checkpoint = {fmt::format("freshet-checkpoint.{}.{}", config.name, format.prefix),
                1,
                kafka.replicas,
                {{"cleanup.policy", "compact"}, {"segment.bytes", "4194304"}}};
  gaps = {debezium::GapsTopicOf(format.prefix),
          1,
          kafka.replicas,
          {{"cleanup.policy", "delete"}, {"retention.ms", "-1"}}};
}

std::vector<TopicSpec> Layout::TablesOf(const Plan& plan) const {
  std::vector<TopicSpec> topics;
  topics.reserve(plan.feeds.size());
  for (const View& feed : plan.feeds) {
    topics.push_back({debezium::TopicOf(format.prefix, *feed.schema), kafka.partitions,
                      kafka.replicas, kafka.topic_config});
  }
  return topics;
}

std::vector<Error> Layout::Check(const Plan& plan, Admin& admin) const {
  std::vector<Error> problems;
  CheckRecords(*this, plan, problems);
  if (!problems.empty()) return problems;
  std::vector<TopicSpec> topics = TablesOf(plan);
  CheckPolicies(*this, topics, admin, problems);
  topics.insert(topics.end(), {checkpoint, gaps});
  const std::vector<Error> refusals = admin.TryCreate(topics);
  problems.insert(problems.end(), refusals.begin(), refusals.end());
  return problems;
}

}  // namespace freshet::kafka
