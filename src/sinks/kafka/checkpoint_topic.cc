#include "sinks/kafka/checkpoint_topic.h"

#include <fmt/core.h>

#include "core/text.h"
#include "core/time.h"

namespace freshet::kafka {
namespace {

constexpr std::string_view kPositionKey = "position";
constexpr std::string_view kFeedKey = "feed ";
constexpr std::string_view kWitnessKey = "topic ";
constexpr std::string_view kWitnessFormat = "1";

// The last value of each key.
std::map<std::string, std::string> ReadLatest(const KafkaConnection& connection,
                                              const std::string& topic, int64_t end) {
  const std::string doing = "read the topic " + topic;
  Client client(connection, {.type = RD_KAFKA_CONSUMER,
                             .defaults = {{"fetch.wait.max.ms", "10"},
                                          {"fetch.error.backoff.ms", "10"},
                                          {"queued.max.messages.kbytes", "4096"}},
                             .fixed = {{"isolation.level", "read_committed"},
                                       {"enable.partition.eof", "true"},
                                       {"enable.auto.commit", "false"},
                                       {"auto.offset.reset", "earliest"}}});
  const TopicPtr handle(rd_kafka_topic_new(client.get(), topic.c_str(), nullptr));
  if (!handle || rd_kafka_consume_start(handle.get(), 0, 0) != 0) {
    throw client.Failure(rd_kafka_last_error(), doing);
  }
  constexpr auto kStop = [](rd_kafka_topic_t* consumed) { rd_kafka_consume_stop(consumed, 0); };
  const std::unique_ptr<rd_kafka_topic_t, decltype(kStop)> consuming(handle.get());
  std::map<std::string, std::string> latest;
  while (true) {
    const MessagePtr message(rd_kafka_consume(handle.get(), 0, kTimeoutMs));
    if (!message) throw client.Failure(rd_kafka_last_error(), doing);
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (message->offset >= end) return latest;
      continue;
    }
    client.Require(message->err, doing);
    const auto key = KeyIn(*message);
    if (!key) continue;
    if (const auto value = ValueIn(*message)) {
      latest[std::string(*key)] = *value;
    } else {
      latest.erase(std::string(*key));
    }
  }
}

Witness ParseWitness(std::string_view text) {
  const std::vector<std::string_view> words = Split(text, ' ');
  if (words.size() < 2 || words[0] != kWitnessFormat) {
    throw UnknownFormat("Kafka's checkpoint");
  }
  Witness witness{.topic = std::string(words[1])};
  for (const std::string_view word : std::span(words).subspan(2)) {
    witness.ends.push_back(ParseNumber<int64_t>(word).value_or(0));
  }
  return witness;
}

}  // namespace

StoredState ReadCheckpointTopic(const KafkaConnection& connection, const std::string& topic,
                                int64_t end) {
  StoredState state;
  std::map<std::string, Progress> feeds;
  for (const auto& [key, value] : ReadLatest(connection, topic, end)) {
    if (key == kPositionKey) {
      state.checkpoint = Checkpoint::Parse(value);
    } else if (key.starts_with(kFeedKey)) {
      feeds.merge(Checkpoint::Parse(value).feeds);
    } else if (key.starts_with(kWitnessKey)) {
      state.witnesses[key.substr(kWitnessKey.size())] = ParseWitness(value);
    }
  }
  if (state.checkpoint) state.checkpoint->feeds = std::move(feeds);
  return state;
}

void CheckpointWriter::SetPosition(const Checkpoint& without_feeds) {
  Set(std::string(kPositionKey), without_feeds.Serialize());
}

void CheckpointWriter::SetFeed(const std::string& table, const Progress* progress) {
  std::optional<std::string> value;
  if (progress != nullptr) value = Checkpoint{.feeds = {{table, *progress}}}.Serialize();
  Set(std::string(kFeedKey) + table, value);
}

void CheckpointWriter::SetWitness(const std::string& table, const Witness* witness) {
  std::optional<std::string> value;
  if (witness != nullptr) {
    value = fmt::format("{} {}", kWitnessFormat, witness->topic);
    for (const int64_t end : witness->ends) *value += fmt::format(" {}", end);
  }
  Set(std::string(kWitnessKey) + table, value);
}

void CheckpointWriter::Set(const std::string& key, const std::optional<std::string>& value) {
  producer_.Send(outlet_, {.key = key, .value = value, .partition = 0});
}

}  // namespace freshet::kafka
