#include "sinks/kafka/producer.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/time.h"

namespace freshet::kafka {
namespace {

constexpr size_t kMostBytesUnderWay = size_t{5} << 20;
constexpr size_t kMostBytesHeld = size_t{24} << 10;
constexpr size_t kRecordOverheadBytes = 256;  // About what librdkafka keeps for each.
// librdkafka's defaults for batch.size and batch.num.messages.
constexpr size_t kFullBatchBytes = 1'000'000;
constexpr size_t kFullBatchRecords = 10'000;
constexpr int kPollMs = 100;
constexpr int kShortFlushMs = 2;
constexpr int kAbortTimeoutMs = 500;

ClientOptions ProducerOptions(const KafkaConfig& config, const std::string& transactional_id) {
  return {.defaults = {{"message.max.bytes", "100000000"},
                       // A partition has one batch in flight, and librdkafka spins once the next
                       // has lingered this long. Neither a commit nor a full queue waits for it.
                       {"linger.ms", "250"},
                       {"retry.backoff.ms", "10"},
                       {"topic.metadata.propagation.max.ms", "3000"}},
          // Some are here under both of their names, so that neither can be given.
          .fixed = {{"transactional.id", transactional_id},
                    {"enable.idempotence", "true"},
                    {"acks", "all"},
                    {"request.required.acks", "all"},
                    {"partitioner", "murmur2_random"},
                    {"compression.codec", config.compression},
                    {"compression.type", config.compression},
                    {"allow.auto.create.topics", "false"},
                    {"delivery.report.only.error", "false"},
                    {"isolation.level", "read_uncommitted"},
                    // Send() keeps a lower limit, which one large record may pass.
                    {"queue.buffering.max.kbytes", "2097151"},
                    {"queue.buffering.max.messages", "10000000"}}};
}

// These follow from another failure, which is the one to report.
bool IsConsequence(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT ||
         code == RD_KAFKA_RESP_ERR__STATE;
}

}  // namespace

Producer::Producer(const KafkaConfig& config, const std::string& transactional_id)
    : client_(config.connection,
              [&] {
                ClientOptions options = ProducerOptions(config, transactional_id);
                options.configure = [](auto* conf) {
                  rd_kafka_conf_set_dr_msg_cb(conf, OnDelivery);
                };
                options.context = this;
                return options;
              }()),
      usual_batches_(std::ranges::none_of(config.connection.properties, [](const auto& property) {
        return property.first.starts_with("batch.");
      })) {}

// Until it is aborted, an open transaction holds up every read_committed consumer.
Producer::~Producer() {
  if (!in_transaction_) return;
  const ErrorPtr ignored(rd_kafka_abort_transaction(client_.get(), kAbortTimeoutMs));
  rd_kafka_purge(client_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(client_.get(), 0);
}

void Producer::Claim() {
  const ErrorPtr error(rd_kafka_init_transactions(client_.get(), kTimeoutMs));
  if (!error) return;
  const rd_kafka_resp_err_t code = rd_kafka_error_code(error.get());
  const Error failure = client_.Failure(code, "start transactions");
  if (failure.kind() != ErrorKind::kUnavailable) throw Error(failure);
  throw Error(failure.kind(), failure.cause(),
              failure.cure() +
                  "; a cluster of fewer than three brokers needs lower values of "
                  "transaction.state.log.replication.factor and transaction.state.log.min.isr");
}

Outlet& Producer::Open(const std::string& topic) {
  Outlet& outlet = outlets_[topic];
  if (outlet.handle) return outlet;
  outlet.name = topic;
  outlet.handle.reset(rd_kafka_topic_new(client_.get(), topic.c_str(), nullptr));
  if (!outlet.handle) Fail(rd_kafka_last_error(), outlet);
  return outlet;
}

void Producer::Send(Outlet& outlet, const Record& record) {
  if (!in_transaction_) {
    client_.Require(rd_kafka_begin_transaction(client_.get()), "begin a transaction");
    in_transaction_ = true;
  }
  if (held_for_ != &outlet || held_bytes_.used_bytes() > kMostBytesHeld) HandOver();
  held_for_ = &outlet;
  if (record.header != nullptr) {
    SendWithHeader(outlet, record);
    return;
  }
  // A large record is handed over at once, and so needs no copy of ours.
  const bool large = record.value && record.value->size() > kMostBytesHeld;
  const auto hold = [&](std::optional<std::string_view> bytes) -> void* {
    if (!bytes) return nullptr;
    return const_cast<char*>((large ? *bytes : held_bytes_.Copy(*bytes)).data());
  };
  held_.push_back({.partition = record.partition,
                   .payload = hold(record.value),
                   .len = record.value ? record.value->size() : 0,
                   .key = hold(record.key),
                   .key_len = record.key ? record.key->size() : 0,
                   ._private = &outlet});
  if (large) HandOver();
}

void Producer::HandOver() {
  if (held_.empty()) return;
  AwaitAtMost(kMostBytesUnderWay);
  rd_kafka_produce_batch(held_for_->handle.get(), RD_KAFKA_PARTITION_UA,
                         RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_PARTITION, held_.data(),
                         static_cast<int>(held_.size()));
  for (const rd_kafka_message_t& message : held_) {
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) Fail(message.err, *held_for_);
    CountSent(*held_for_, message.key_len + message.len);
  }
  held_.clear();
  held_bytes_.Clear();
}

// librdkafka takes headers only with a single record.
void Producer::SendWithHeader(Outlet& outlet, const Record& record) {
  HandOver();
  AwaitAtMost(kMostBytesUnderWay);
  const std::string_view key = record.key.value_or(std::string_view());
  const std::string_view value = record.value.value_or(std::string_view());
  const rd_kafka_resp_err_t code = rd_kafka_producev(
      client_.get(), RD_KAFKA_VTYPE_RKT, outlet.handle.get(), RD_KAFKA_VTYPE_MSGFLAGS,
      RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_PARTITION, record.partition, RD_KAFKA_VTYPE_KEY,
      key.data(), key.size(), RD_KAFKA_VTYPE_VALUE, value.data(), value.size(),
      RD_KAFKA_VTYPE_HEADER, record.header, record.header_value.data(),
      std::ssize(record.header_value), RD_KAFKA_VTYPE_OPAQUE, &outlet, RD_KAFKA_VTYPE_END);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) Fail(code, outlet);
  CountSent(outlet, key.size() + value.size());
}

void Producer::CountSent(Outlet& outlet, size_t bytes) {
  bytes_under_way_ += bytes + kRecordOverheadBytes;
  outlet.bytes_under_way += bytes;
  ++outlet.records_under_way;
}

// If so, some batch is in flight, or goes without a flush.
bool Producer::HasFullBatch() const {
  const size_t partitions = std::max<size_t>(held_for_->reached.size(), 1);
  return usual_batches_ && (held_for_->bytes_under_way >= partitions * kFullBatchBytes ||
                            held_for_->records_under_way >= partitions * kFullBatchRecords);
}

void Producer::Flush() {
  HandOver();
  AwaitAtMost(0);
}

void Producer::Commit() {
  Flush();
  client_.Require(rd_kafka_commit_transaction(client_.get(), kTimeoutMs), "commit a transaction");
  in_transaction_ = false;
}

// Runs on our own thread, inside a call that waits.
void Producer::OnDelivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* client) {
  auto& self = *static_cast<Producer*>(static_cast<Client*>(client)->context());
  auto& outlet = *static_cast<Outlet*>(message->_private);
  self.bytes_under_way_ -= message->key_len + message->len + kRecordOverheadBytes;
  outlet.bytes_under_way -= message->key_len + message->len;
  --outlet.records_under_way;
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    if (self.failed_ != nullptr && !IsConsequence(self.failure_)) return;
    self.failure_ = message->err;
    self.failed_ = &outlet;
  } else if (message->offset >= 0) {  // A record that was sent twice may have none.
    const auto partition = static_cast<size_t>(message->partition);
    if (partition >= outlet.reached.size()) {
      outlet.replaced |= !outlet.reached.empty();
      outlet.reached.resize(partition + 1);
    }
    if (partition >= outlet.marked.size()) outlet.marked.resize(partition + 1);
    outlet.marked[partition] = message->offset + 2;
    outlet.replaced |= message->offset < outlet.reached[partition];
    outlet.reached[partition] = message->offset + 1;
  }
}

// Gives up on brokers that are silent, and not on those that are slow.
void Producer::AwaitAtMost(size_t bytes) {
  for (Clock::time_point heard = Clock::now(); bytes_under_way_ > bytes && failed_ == nullptr;) {
    const size_t before = bytes_under_way_;
    if (bytes > 0 && HasFullBatch()) {
      rd_kafka_poll(client_.get(), kPollMs);
    } else {
      rd_kafka_flush(client_.get(), bytes > 0 ? kShortFlushMs : kPollMs);
    }
    if (bytes_under_way_ != before) heard = Clock::now();
    if (Clock::now() - heard > std::chrono::milliseconds(kTimeoutMs)) {
      throw client_.Failure(RD_KAFKA_RESP_ERR__TIMED_OUT, "write records");
    }
  }
  if (failed_ != nullptr) Fail(failure_, *failed_);
}

void Producer::Fail(rd_kafka_resp_err_t code, const Outlet& outlet) {
  const Outlet* culprit = &outlet;
  if (IsConsequence(code)) {
    rd_kafka_poll(client_.get(), 0);
    if (failed_ != nullptr && !IsConsequence(failure_)) {
      code = failure_;
      culprit = failed_;
    } else if (const ErrorPtr cause{rd_kafka_begin_transaction(client_.get())}) {
      code = rd_kafka_error_code(cause.get());  // It is refused with what spoiled the open one.
    }
  }
  if (code != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE &&
      code != RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
    throw client_.Failure(code, "write to the topic " + culprit->name);
  }
  throw Error(
      ErrorKind::kConfig,
      fmt::format("a record, or a batch of them, is too large for the topic {}", culprit->name),
      "raise the topic's max.message.bytes, or exclude the large column under `tables`. "
      "Batches are up to `properties: {batch.size: 1000000}`, and a record up to 100 MB");
}

}  // namespace freshet::kafka
