#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "config/kafka.h"
#include "sinks/checkpoint.h"
#include "sinks/kafka/admin.h"
#include "sinks/kafka/producer.h"

// The checkpoint as the records of a compacted topic. docs/kafka.md gives the format.
namespace freshet::kafka {

// How long a table's topic has been, by which one that was deleted and made again is told apart.
struct Witness {
  std::string topic;
  Ends ends;
};

struct StoredState {
  std::optional<Checkpoint> checkpoint;
  std::map<std::string, Witness> witnesses;  // By table.
};

// Reads what has been committed, and waits until that includes all before the offset `end`.
StoredState ReadCheckpointTopic(const KafkaConnection& connection, const std::string& topic,
                                int64_t end);

// Each adds a record to the producer's transaction. A null value removes the last.
class CheckpointWriter {
 public:
  CheckpointWriter(Producer& producer, const std::string& topic)
      : producer_(producer), outlet_(producer.Open(topic)) {}

  void SetPosition(const Checkpoint& without_feeds);
  void SetFeed(const std::string& table, const Progress* progress);
  void SetWitness(const std::string& table, const Witness* witness);

 private:
  void Set(const std::string& key, const std::optional<std::string>& value);

  Producer& producer_;
  Outlet& outlet_;
};

}  // namespace freshet::kafka
