#include "kafka/client.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <span>
#include <utility>
#include <vector>

#include "core/log.h"
#include "core/text.h"

namespace freshet::kafka {
namespace {

using ConfPtr = Handle<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using ErrorText = std::array<char, 512>;

// Earlier versions repeat their own nonce in SCRAM's last message, which Kafka 4 refuses.
constexpr int kFirstVersionWithSoundScram = 0x02060100;

std::string BrokerList(const Endpoint& endpoint) {
  std::vector<std::string> addresses;
  for (const Host& host : endpoint.Hosts()) addresses.push_back(host.Address());
  return Join(addresses, ",");
}

KafkaProperties ConnectionProperties(const KafkaConnection& connection) {
  constexpr std::array kMechanisms{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"};
  const Endpoint& endpoint = connection.endpoint;
  const bool sasl = !endpoint.user.empty();
  KafkaProperties properties{
      {"bootstrap.servers", BrokerList(endpoint)},
      {"metadata.broker.list", BrokerList(endpoint)},
      {"security.protocol",
       fmt::format("{}{}", sasl ? "sasl_" : "", endpoint.tls.enabled ? "ssl" : "plaintext")},
      {"enable.ssl.certificate.verification", "true"},
      {"ssl.endpoint.identification.algorithm", "https"}};
  if (!endpoint.tls.ca_file.empty()) properties["ssl.ca.location"] = endpoint.tls.ca_file;
  if (!endpoint.tls.cert_file.empty()) {
    properties["ssl.certificate.location"] = endpoint.tls.cert_file;
    properties["ssl.key.location"] = endpoint.tls.key_file;
  }
  if (sasl) {
    properties["sasl.mechanism"] = kMechanisms.at(static_cast<size_t>(connection.sasl));
    properties["sasl.username"] = endpoint.user;
    properties["sasl.password"] = endpoint.ReadPassword();
  }
  return properties;
}

// librdkafka's own message would repeat the value, which may be a secret.
void SetAll(rd_kafka_conf_t* conf, const KafkaProperties& properties) {
  for (const auto& [name, value] : properties) {
    ErrorText text{};
    const auto result =
        rd_kafka_conf_set(conf, name.c_str(), value.c_str(), text.data(), text.size());
    if (result == RD_KAFKA_CONF_OK) continue;
    throw Error(ErrorKind::kConfig,
                fmt::format(fmt::runtime(result == RD_KAFKA_CONF_UNKNOWN
                                             ? "librdkafka has no property `{}`"
                                             : "librdkafka refuses the value of `{}`"),
                            Printable(name)),
                "change Kafka's `properties`: librdkafka's CONFIGURATION.md lists what it takes");
  }
}

ConfPtr MakeConf(const KafkaConnection& connection, const ClientOptions& options) {
  KafkaProperties fixed = ConnectionProperties(connection);
  fixed.insert(options.fixed.begin(), options.fixed.end());
  for (const auto& [name, value] : connection.properties) {
    if (fixed.contains(name) || name.starts_with("sasl.") || name == "plugin.library.paths") {
      throw Error(ErrorKind::kConfig, fmt::format("the Kafka property `{}` cannot be set", name),
                  "remove it from `properties`; `tls`, `user` and `sasl` secure the connection");
    }
  }
  ConfPtr conf(rd_kafka_conf_new());
  SetAll(conf.get(), {{"client.id", "freshet"},
                      {"socket.keepalive.enable", "true"},
                      {"socket.nagle.disable", "true"},
                      {"reconnect.backoff.max.ms", "1000"}});
  SetAll(conf.get(), options.defaults);
  SetAll(conf.get(), connection.properties);
  SetAll(conf.get(), fixed);  // Last, since some properties have a second name.
  return conf;
}

bool Mentions(std::string_view line, std::string_view words) {
  return line.find(words) != line.npos;
}

}  // namespace

Client::Client(KafkaConnection connection, const ClientOptions& options)
    : connection_(std::move(connection)), context_(options.context) {
  ConfPtr conf = MakeConf(connection_, options);
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), OnLog);
  rd_kafka_conf_set_socket_cb(conf.get(), OnSocket);
  if (options.configure) options.configure(conf.get());
  ErrorText text{};
  rd_kafka_conf_t* const given = conf.release();
  handle_.reset(rd_kafka_new(options.type, given, text.data(), text.size()));
  made_ = handle_.get();
  if (handle_) return;
  conf.reset(given);  // It is taken over only on success.
  throw Error(ErrorKind::kConfig, fmt::format("cannot make a Kafka client: {}", text.data()),
              "check the files under Kafka's `tls`, and its `properties`");
}

// Runs on librdkafka's threads. It retries by itself, so its complaints are kept for the error
// that follows if that does not help.
void Client::OnLog(const rd_kafka_t* handle, int /*level*/, const char* facility,
                   const char* line) {
  auto& client = *static_cast<Client*>(rd_kafka_opaque(handle));
  if (client.connection_.properties.contains("debug")) log::Info("librdkafka: {}", line);
  if (std::string_view(facility) != "FAIL") return;
  // Without the thread's name and the timings, so that one fault always reads the same.
  std::string_view text = line;
  if (const size_t start = text.find("]: "); start != text.npos) text.remove_prefix(start + 3);
  const std::scoped_lock lock(client.mutex_);
  client.last_failure_ = Printable(text.substr(0, text.rfind(" (after ")));
  ++client.failures_;
}

// Runs on librdkafka's threads, before each connection. It is the only callback there that holds
// none of librdkafka's locks.
int Client::OnSocket(int domain, int type, int protocol, void* opaque) {
  const auto& client = *static_cast<Client*>(opaque);
  const Endpoint& login = client.connection_.endpoint;
  if (rd_kafka_t* const handle = client.made_; handle != nullptr && !login.password_file.empty()) {
    try {
      const ErrorPtr ignored(
          rd_kafka_sasl_set_credentials(handle, login.user.c_str(), login.ReadPassword().c_str()));
    } catch (const Error& error) {
      log::Warning("trying Kafka's last password: {}", error.cause());
    }
  }
  return socket(domain, type | SOCK_CLOEXEC, protocol);
}

std::map<std::string, int32_t> Client::Topics(Scope scope) {
  const auto failures = [this] {
    const std::scoped_lock lock(mutex_);
    return failures_;
  };
  const rd_kafka_metadata_t* answer = nullptr;
  // Short waits come first, to notice a refusal early. Together they come to about kTimeoutMs.
  for (int wait_ms = kTimeoutMs / 128;; wait_ms *= 2) {
    const auto code =
        rd_kafka_metadata(get(), scope == Scope::kAll ? 1 : 0, nullptr, &answer, wait_ms);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    const bool refused = code == RD_KAFKA_RESP_ERR__TRANSPORT &&
                         failures() > connection_.endpoint.other_hosts.size();
    if (refused || wait_ms > kTimeoutMs / 3) throw Failure(code, "list the topics");
  }
  const Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  std::map<std::string, int32_t> topics;
  for (const auto& topic : std::span(answer->topics, static_cast<size_t>(answer->topic_cnt))) {
    topics[topic.topic] = topic.partition_cnt;
  }
  const std::scoped_lock lock(mutex_);
  last_failure_.clear();
  failures_ = 0;
  return topics;
}

std::optional<Error> Client::ConnectionFailure() const {
  const std::scoped_lock lock(mutex_);
  if (last_failure_.empty()) return std::nullopt;
  const std::string cause = "cannot connect to Kafka: " + last_failure_;
  if (Mentions(last_failure_, "SASL authentication error") ||
      Mentions(last_failure_, "mechanism handshake failed")) {
    if (connection_.sasl != SaslMechanism::kPlain &&
        rd_kafka_version() < kFirstVersionWithSoundScram) {
      return Error(
          ErrorKind::kConfig, cause,
          fmt::format("Kafka 4 refuses SCRAM from librdkafka before 2.6.1, and this is {}: "
                      "install a newer one, or use `sasl: plain` with `tls`. With an older "
                      "Kafka, check `user`, `password` and `sasl`",
                      rd_kafka_version_str()));
    }
    return Error(ErrorKind::kConfig, cause, "check Kafka's `user`, `password` and `sasl`");
  }
  if (Mentions(last_failure_, "certificate")) {
    return Error(ErrorKind::kConfig, cause,
                 "the broker's certificate must be in date, carry the name that it is reached by, "
                 "and be signed by `tls.ca_file`; if it asks for ours, give `cert_file` and "
                 "`key_file`");
  }
  return Error(ErrorKind::kUnavailable, cause,
               "check that the broker is up at the address that it advertises, and that `tls` and "
               "`user` are as its listener expects");
}

Error Client::Failure(rd_kafka_resp_err_t code, std::string_view doing) const {
  if (code == RD_KAFKA_RESP_ERR__FATAL) code = rd_kafka_fatal_error(get(), nullptr, 0);
  const std::string cause = fmt::format("cannot {} in Kafka at {}: {}", doing,
                                        BrokerList(connection_.endpoint), rd_kafka_err2str(code));
  switch (code) {
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
      return {ErrorKind::kFenced, "another process has taken over the writing to Kafka",
              "none is needed, unless two deployments have one `name` and one `prefix`"};
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return {ErrorKind::kConfig, cause, "give the Kafka user the ACLs that docs/kafka.md lists"};
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return {ErrorKind::kConfig, cause, "change `kafka.topics`, or make the topic yourself"};
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
      if (const auto failure = ConnectionFailure()) return *failure;
      [[fallthrough]];
    default:
      return {ErrorKind::kUnavailable, cause, "check that the brokers are up, and read their logs"};
  }
}

void Client::Require(rd_kafka_resp_err_t code, std::string_view doing) const {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw Failure(code, doing);
}

void Client::Require(rd_kafka_error_t* error, std::string_view doing) const {
  if (const ErrorPtr owned{error}) throw Failure(rd_kafka_error_code(error), doing);
}

}  // namespace freshet::kafka
