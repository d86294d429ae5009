#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "config/kafka.h"
#include "core/error.h"

// What the Kafka sink and the Kafka source share of librdkafka.
namespace freshet::kafka {

inline constexpr int kTimeoutMs = 10'000;  // For a broker's answer.

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    Destroy(object);
  }
};

template <typename T, auto Destroy>
using Handle = std::unique_ptr<T, Destroyer<Destroy>>;

// Each must be destroyed before its Client.
using ErrorPtr = Handle<rd_kafka_error_t, rd_kafka_error_destroy>;
using EventPtr = Handle<rd_kafka_event_t, rd_kafka_event_destroy>;
using MessagePtr = Handle<rd_kafka_message_t, rd_kafka_message_destroy>;
using PartitionListPtr =
    Handle<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using QueuePtr = Handle<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using TopicPtr = Handle<rd_kafka_topic_t, rd_kafka_topic_destroy>;

// Nothing for a null one.
inline std::optional<std::string_view> KeyIn(const rd_kafka_message_t& message) {
  if (message.key == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(message.key), message.key_len);
}

inline std::optional<std::string_view> ValueIn(const rd_kafka_message_t& message) {
  if (message.payload == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(message.payload), message.len);
}

struct ClientOptions {
  rd_kafka_type_t type = RD_KAFKA_PRODUCER;
  KafkaProperties defaults;  // The connection's `properties` may change these,
  KafkaProperties fixed;     // and are refused if they name one of these.
  // Sets callbacks. Their `opaque` is the Client, whose context() is this one.
  std::function<void(rd_kafka_conf_t*)> configure;
  void* context = nullptr;
};

// A producer or a consumer, with the connection's TLS and login. It connects in the background,
// and reads `password_file` each time.
// For any thread. A member of a group must be closed before it is destroyed.
class Client {
 public:
  // Throws kConfig.
  Client(KafkaConnection connection, const ClientOptions& options);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  rd_kafka_t* get() const { return handle_.get(); }
  void* context() const { return context_; }

  enum class Scope : uint8_t { kAll, kInUse };

  // The cluster's topics, each with its number of partitions. Makes none. Call it first: it throws
  // as soon as the brokers have refused the connection, the certificate or the login.
  std::map<std::string, int32_t> Topics(Scope scope = Scope::kAll);

  // The error for `code`, met while trying to do something such as "write to topic t". For a
  // timeout or a lost connection, it names what last went wrong with a broker.
  Error Failure(rd_kafka_resp_err_t code, std::string_view doing) const;

  // Throw Failure() unless all went well. The second takes `error` over.
  void Require(rd_kafka_resp_err_t code, std::string_view doing) const;
  void Require(rd_kafka_error_t* error, std::string_view doing) const;

 private:
  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* line);
  static int OnSocket(int domain, int type, int protocol, void* opaque);
  std::optional<Error> ConnectionFailure() const;

  const KafkaConnection connection_;
  void* const context_;
  mutable std::mutex mutex_;
  std::string last_failure_;  // Of any connection, since the brokers last answered.
  size_t failures_ = 0;
  std::atomic<rd_kafka_t*> made_ = nullptr;      // `handle_`, for its own threads.
  Handle<rd_kafka_t, rd_kafka_destroy> handle_;  // Last, since its threads use the rest.
};

}  // namespace freshet::kafka
