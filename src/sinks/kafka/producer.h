#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "config/kafka.h"
#include "kafka/client.h"
#include "sinks/kafka/admin.h"

namespace freshet::kafka {

// A topic that is written to.
struct Outlet {
  std::string name;
  TopicPtr handle;
  Ends reached;         // Its partitions are known to have been at least this long.
  bool shrunk = false;  // A record landed before `reached`: it is not the topic that it was.
};

// Whether a topic that had `reached` and now has `ends` has lost records.
bool HasShrunk(const Ends& reached, const Ends& ends);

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
  // many bytes are on their way.
  void Send(Outlet& outlet, const Record& record);
  // Waits until the brokers have every record.
  void Flush() { AwaitAtMost(0); }
  void Commit();

 private:
  static void OnDelivery(rd_kafka_t* handle, const rd_kafka_message_t* message, void* client);
  void AwaitAtMost(size_t bytes);
  [[noreturn]] void Fail(rd_kafka_resp_err_t code, const Outlet& outlet);

  Client client_;
  std::map<std::string, Outlet> outlets_;
  bool in_transaction_ = false;
  size_t bytes_under_way_ = 0;
  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;  // Of a delivery to `failed_`.
  const Outlet* failed_ = nullptr;
};

}  // namespace freshet::kafka
