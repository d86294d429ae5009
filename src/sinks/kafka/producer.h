#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/kafka.h"
#include "core/arena.h"
#include "kafka/client.h"
#include "sinks/kafka/admin.h"

namespace freshet::kafka {

// A topic that is written to.
struct Outlet {
  std::string name;
  TopicPtr handle;
  Ends reached;  // Its partitions are known to have been at least this long.
  Ends marked;   // And will be this long once the last commit's markers are written.
  // A record landed before `reached`, or in a further partition: it is not the topic that it was.
  bool replaced = false;
  size_t records_under_way = 0;
  size_t bytes_under_way = 0;  // Of their keys and values.
};

struct Record {
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  const char* header = nullptr;
  std::string_view header_value;
  int32_t partition = RD_KAFKA_PARTITION_UA;  // Chosen by the key, as Java's producer chooses.
};

// Writes records in transactions. For one thread, and of no use once it has thrown.
class Producer {
 public:
  Producer(const KafkaConfig& config, const std::string& transactional_id);
  ~Producer();
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  Client& client() { return client_; }

  // Shuts out the last producer with this id, and settles its transaction.
  void Claim();

  // Stays put for the producer's life.
  Outlet& Open(const std::string& topic);
  const std::map<std::string, Outlet>& outlets() const { return outlets_; }

  // Copies the record into the open transaction, which it begins if there is none. Waits while too
  // many bytes are on their way. A failure may show only at a later call.
  void Send(Outlet& outlet, const Record& record);
  // Waits until the brokers have every record.
  void Flush();
  void Commit();
  bool in_transaction() const { return in_transaction_; }

 private:
  static void OnDelivery(rd_kafka_t* handle, const rd_kafka_message_t* message, void* client);
  void HandOver();
  void SendWithHeader(Outlet& outlet, const Record& record);
  void CountSent(Outlet& outlet, size_t bytes);
  bool HasFullBatch() const;
  void AwaitAtMost(size_t bytes);
  [[noreturn]] void Fail(rd_kafka_resp_err_t code, const Outlet& outlet);

  Client client_;
  const bool usual_batches_;  // The config leaves their size alone.
  std::map<std::string, Outlet> outlets_;
  bool in_transaction_ = false;
  // Records for one topic that librdkafka is given together, which saves it locks and clock reads.
  Outlet* held_for_ = nullptr;
  std::vector<rd_kafka_message_t> held_;
  Arena held_bytes_;
  size_t bytes_under_way_ = 0;
  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;  // Of a delivery to `failed_`.
  const Outlet* failed_ = nullptr;
};

}  // namespace freshet::kafka
