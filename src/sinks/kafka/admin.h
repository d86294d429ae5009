#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kafka/client.h"

namespace freshet::kafka {

// For each partition of a topic, the offset that follows its last record, committed or not.
using Ends = std::vector<int64_t>;

// Whether a topic that had `reached` and now has `ends` has lost records.
bool HasShrunk(const Ends& reached, const Ends& ends);

// The same, or has been given more partitions, so that its keys have moved.
bool IsAnother(const Ends& reached, const Ends& ends);

struct TopicSpec {
  std::string name;
  int32_t partitions = -1;
  int32_t replicas = -1;
  KafkaProperties config;
};

// Makes, reads and removes topics. For one thread; every call blocks, and may throw.
class Admin {
 public:
  // `client` must outlive it, and have the isolation level read_uncommitted.
  explicit Admin(Client& client) : client_(client) {}

  // Asks the brokers again which topics there are.
  void Refresh() { partitions_ = client_.Topics(); }
  void Refresh(const std::string& topic);  // The same for one topic.
  void NoticeNewPartitions();              // Of the topics that the client is using.
  // As of the last of those. Zero for a topic that does not exist.
  int32_t Partitions(const std::string& topic) const;

  // Makes those that do not exist, and waits until they can be written to.
  void Create(const std::vector<TopicSpec>& topics);
  // What Create() would fail on.
  std::vector<Error> TryCreate(const std::vector<TopicSpec>& topics);
  void Delete(const std::string& topic);

  // The cleanup.policy of each of `topics`, which must exist.
  std::map<std::string, std::string> CleanupPolicies(const std::vector<std::string>& topics);

  // Empty for a topic that does not exist. One request to each broker, when all is well.
  std::map<std::string, Ends> EndsOf(const std::vector<std::string>& topics);

  // Waits until each of these topics that exists is at least this long.
  void AwaitEnds(const std::map<std::string, Ends>& wanted);

 private:
  std::vector<Error> RequestCreation(const std::vector<TopicSpec>& topics, bool only_validate);

  Client& client_;
  std::map<std::string, int32_t> partitions_;
};

}  // namespace freshet::kafka
