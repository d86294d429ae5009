#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "kafka/client.h"
#include "kafka/offsets.h"
#include "relay/topic.h"

// The Kafka source's clients. Each is for one thread, and its calls throw Error.
namespace freshet::relay {

using kafka::Offsets;
using kafka::Partition;

// Reads partitions from given offsets, in no group.
class Fetcher {
 public:
  Fetcher(const KafkaConnection& connection, bool committed_only);
  ~Fetcher();
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;

  void Start(const Partition& partition, int64_t offset);
  // Next() returns nothing more that was fetched before this.
  void Stop(const Partition& partition);

  // A record, the end of a partition or its error; null if none comes in time.
  kafka::MessagePtr Next(std::chrono::milliseconds timeout);

  const kafka::Client& client() const { return client_; }

 private:
  void KeepFetching();

  kafka::Client client_;
  const Endpoint login_;
  std::string password_;
  kafka::QueuePtr queue_;
  std::map<std::string, kafka::TopicPtr> topics_;
  std::set<Partition> started_;
  size_t unnoticed_bytes_ = 0;
};

// The last record of a topic that has a whole row.
struct Sample {
  std::string key;
  std::string value;
  debezium::Layout layout;
};

// Answers questions, and after Join() is a member of the sink's group. The group only decides who
// reads what: a partition's position is in the sink.
class Cluster {
 public:
  explicit Cluster(const Config& config);
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  Topics FindTopics();
  Offsets Starts(const std::vector<Partition>& partitions);
  // Past the records of open transactions too.
  Offsets Ends(const std::vector<Partition>& partitions);
  std::optional<Sample> Newest(const Topic& topic);
  // Shows the records of one topic from `from` up to `to`, committed or not. It must have them.
  void Read(const Offsets& from, Offsets to,
            const std::function<void(const rd_kafka_message_t&)>& show);

  // Does nothing if they are the topics of the last call.
  void Join(const std::set<std::string>& topics);
  // Keeps the membership alive. Returns this member's share, or nothing during a rebalance.
  const std::optional<std::set<Partition>>& Poll();
  // Only for the tools that show a group's lag. Does not wait.
  void Advertise(const Offsets& positions);

 private:
  static void OnRebalance(rd_kafka_t* handle, rd_kafka_resp_err_t event,
                          rd_kafka_topic_partition_list_t* partitions, void* client);
  Offsets Look(const std::vector<Partition>& partitions, int64_t which);

  const Config& config_;
  std::set<std::string> joined_;
  std::optional<std::set<Partition>> share_;
  kafka::Client client_;
  std::unique_ptr<Fetcher> sampler_;
};

std::vector<Partition> PartitionsOf(const Topic& topic);

}  // namespace freshet::relay
