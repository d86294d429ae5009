#include "relay/cluster.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <span>

#include "config/kafka_source.h"
#include "core/text.h"
#include "core/time.h"

namespace freshet::relay {
namespace {

constexpr size_t kNoticeBytes = size_t{1} << 20;
constexpr int64_t kSampleRecords = 64;

kafka::ClientOptions FetcherOptions(bool committed_only) {
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"fetch.wait.max.ms", committed_only ? "100" : "5"},
                       {"fetch.error.backoff.ms", "50"},
                       {"fetch.max.bytes", "1048576"},
                       {"queued.min.messages", "50000"},
                       {"queued.max.messages.kbytes", "16384"}},
          .fixed = {{"isolation.level", committed_only ? "read_committed" : "read_uncommitted"},
                    {"auto.offset.reset", "error"},
                    {"enable.partition.eof", "true"},
                    {"enable.auto.commit", "false"},
                    {"enable.auto.offset.store", "false"},
                    {"allow.auto.create.topics", "false"}}};
}

// A history is a file, so only the processes that share it may share its partitions.
std::string GroupOf(const Config& config) {
  const std::string& given = config.kafka_source->group;
  std::string group =
      fmt::format("{}-{}", given.empty() ? "freshet-" + config.name : given, NameOf(config.sink));
  if (config.sink != SinkKind::kHistory) return group;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::error_code ignored;
  const std::string folder = std::filesystem::absolute(config.data_dir, ignored).lexically_normal();
  return group + "-" + HashHex(Pack({host.data(), folder})).substr(0, 8);
}

KafkaProperties MemberProperties(const Config& config) {
  const int64_t timeout = config.kafka_source->session_timeout.count();
  return {{"group.id", GroupOf(config)},
          {"partition.assignment.strategy", "roundrobin"},
          {"session.timeout.ms", std::to_string(timeout)},
          {"heartbeat.interval.ms", std::to_string(timeout / 10)},
          {"isolation.level", "read_uncommitted"},
          {"enable.auto.commit", "false"},
          {"allow.auto.create.topics", "false"}};
}

// Keeps the latest of the records that it is shown.
class Sampling {
 public:
  explicit Sampling(debezium::DecoderOptions options) : options_(options) {}

  void Show(const rd_kafka_message_t& message) {
    const auto key = kafka::KeyIn(message);
    const auto value = kafka::ValueIn(message);
    const int64_t time = rd_kafka_message_timestamp(&message, nullptr);
    if (!key || !value || time < time_) return;
    try {
      if (!decoder_) decoder_.emplace(options_);
      Arena arena;
      const debezium::Decoded decoded = decoder_->Decode(key, value, arena);
      if (decoded.event.after == nullptr) return;
      latest = Sample{std::string(*key), std::string(*value), decoder_->layout()};
      time_ = time;
    } catch (const Error&) {
      decoder_.reset();  // Its partition stalls there, and says why.
    }
  }

  std::optional<Sample> latest;

 private:
  debezium::DecoderOptions options_;
  std::optional<debezium::Decoder> decoder_;
  int64_t time_ = -1;
};

}  // namespace

Fetcher::Fetcher(const KafkaConnection& connection, bool committed_only)
    : client_(connection, FetcherOptions(committed_only)),
      login_(connection.endpoint),
      password_(login_.ReadPassword()),
      queue_(rd_kafka_queue_new(client_.get())) {}

Fetcher::~Fetcher() {
  while (!started_.empty()) Stop(Partition(*started_.begin()));
}

void Fetcher::Start(const Partition& partition, int64_t offset) {
  kafka::TopicPtr& topic = topics_[partition.first];
  if (!topic) topic.reset(rd_kafka_topic_new(client_.get(), partition.first.c_str(), nullptr));
  if (!topic ||
      rd_kafka_consume_start_queue(topic.get(), partition.second, offset, queue_.get()) != 0) {
    throw client_.Failure(rd_kafka_last_error(), "read " + partition.first);
  }
  started_.insert(partition);
}

void Fetcher::Stop(const Partition& partition) {
  if (started_.erase(partition) == 0) return;
  rd_kafka_consume_stop(topics_.at(partition.first).get(), partition.second);
}

kafka::MessagePtr Fetcher::Next(std::chrono::milliseconds timeout) {
  kafka::MessagePtr message(
      rd_kafka_consume_queue(queue_.get(), static_cast<int>(timeout.count())));
  if (message) {
    unnoticed_bytes_ += message->len + 256;  // The queue is bounded in records too.
  } else {
    rd_kafka_poll(client_.get(), 0);  // Discards reports of connections, which it mends itself.
  }
  if (unnoticed_bytes_ >= kNoticeBytes) KeepFetching();
  return message;
}

// Before 2.2, librdkafka sleeps for a second whenever it finds the queue full. Of the calls that
// wake it, only this one discards nothing and asks no broker.
void Fetcher::KeepFetching() {
  unnoticed_bytes_ = 0;
  try {
    password_ = login_.ReadPassword();
  } catch (const Error&) {  // The last one stays. The client warns of this when it connects.
  }
  client_.Require(
      rd_kafka_sasl_set_credentials(client_.get(), login_.user.c_str(), password_.c_str()),
      "go on reading");
}

std::vector<Partition> PartitionsOf(const Topic& topic) {
  std::vector<Partition> partitions;
  partitions.reserve(topic.partitions);
  for (int32_t number = 0; number < topic.partitions; ++number) {
    partitions.emplace_back(topic.name, number);
  }
  return partitions;
}

Cluster::Cluster(const Config& config)
    : config_(config),
      client_(config.kafka_source->connection,
              {.type = RD_KAFKA_CONSUMER,
               .fixed = MemberProperties(config),
               .configure = [](auto* conf) { rd_kafka_conf_set_rebalance_cb(conf, OnRebalance); },
               .context = this}) {
  rd_kafka_poll_set_consumer(client_.get());
}

Cluster::~Cluster() { rd_kafka_consumer_close(client_.get()); }

Topics Cluster::FindTopics() { return MatchTopics(config_, client_.Topics()); }

Offsets Cluster::Starts(const std::vector<Partition>& partitions) {
  return Look(partitions, RD_KAFKA_OFFSET_BEGINNING);
}

Offsets Cluster::Ends(const std::vector<Partition>& partitions) {
  return Look(partitions, RD_KAFKA_OFFSET_END);
}

Offsets Cluster::Look(const std::vector<Partition>& partitions, int64_t which) {
  Offsets offsets;
  for (const Partition& partition : partitions) offsets[partition] = which;
  if (auto failure = kafka::Resolve(client_, offsets, kafka::kTimeoutMs)) throw *std::move(failure);
  return offsets;
}

std::optional<Sample> Cluster::Newest(const Topic& topic) {
  Offsets starts = Starts(PartitionsOf(topic));
  const Offsets ends = Ends(PartitionsOf(topic));
  for (auto& [partition, start] : starts) {
    start = std::max(start, ends.at(partition) - kSampleRecords);
  }
  Sampling sampling(topic.decoding);
  Read(starts, ends, [&](const rd_kafka_message_t& message) { sampling.Show(message); });
  return sampling.latest;
}

void Cluster::Read(const Offsets& from, Offsets to,
                   const std::function<void(const rd_kafka_message_t&)>& show) {
  std::erase_if(to, [&](const auto& end) { return end.second <= from.at(end.first); });
  if (to.empty()) return;
  const std::string topic = to.begin()->first.first;
  // Only one that has stopped all of its partitions is kept.
  std::unique_ptr<Fetcher> fetcher = std::move(sampler_);
  if (!fetcher) fetcher = std::make_unique<Fetcher>(config_.kafka_source->connection, false);
  for (const auto& [partition, end] : to) fetcher->Start(partition, from.at(partition));
  while (!to.empty()) {
    const kafka::MessagePtr message = fetcher->Next(std::chrono::milliseconds(kafka::kTimeoutMs));
    const auto code = message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
    const bool at_end = code == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!at_end) {
      fetcher->client().Require(code, "read " + topic);
      show(*message);
    }
    const Partition partition{topic, message->partition};
    if (at_end || message->offset + 1 >= to[partition]) {
      fetcher->Stop(partition);
      to.erase(partition);
    }
  }
  sampler_ = std::move(fetcher);
}

void Cluster::Join(const std::set<std::string>& topics) {
  if (topics == joined_) return;
  Offsets all;
  for (const std::string& topic : topics) all[{topic, RD_KAFKA_PARTITION_UA}] = 0;
  client_.Require(topics.empty() ? rd_kafka_unsubscribe(client_.get())
                                 : rd_kafka_subscribe(client_.get(), kafka::ListOf(all).get()),
                  "join the group");
  joined_ = topics;
}

const std::optional<std::set<Partition>>& Cluster::Poll() {
  while (const kafka::MessagePtr message{rd_kafka_consumer_poll(client_.get(), 0)}) {
    if (message->err == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT) {
      throw Error(ErrorKind::kConfig, "the brokers refuse the group's session timeout",
                  "set the source's `session_timeout` within their group.min.session.timeout.ms "
                  "and group.max.session.timeout.ms");
    }
    if (!share_) client_.Require(message->err, "join the group " + GroupOf(config_));
  }
  return share_;
}

void Cluster::OnRebalance(rd_kafka_t* handle, rd_kafka_resp_err_t event,
                          rd_kafka_topic_partition_list_t* partitions, void* client) {
  auto& share = static_cast<Cluster*>(static_cast<kafka::Client*>(client)->context())->share_;
  share.reset();
  if (event != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    rd_kafka_assign(handle, nullptr);
    return;
  }
  share.emplace();
  for (const auto& item : kafka::ItemsOf(*partitions)) share->emplace(item.topic, item.partition);
  rd_kafka_assign(handle, kafka::ListOf({}).get());  // The Fetcher reads them.
}

void Cluster::Advertise(const Offsets& positions) {
  if (share_ && !positions.empty())
    rd_kafka_commit(client_.get(), kafka::ListOf(positions).get(), 1);
}

}  // namespace freshet::relay
