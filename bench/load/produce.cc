// The least that it costs to put records on a Kafka topic: they are ready in memory, and there are
// no transactions. Prints the seconds that it took, and fails if any record is refused.
//
//   produce BROKERS TOPIC COMPRESSION FILE
//     FILE has two lines for each record: its key, then its value.

#include <librdkafka/rdkafka.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int kPatienceMs = 60'000;

void Require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "produce: %s\n", otherwise);
  std::exit(1);
}

void Require(rd_kafka_resp_err_t code) {
  Require(code == RD_KAFKA_RESP_ERR_NO_ERROR, rd_kafka_err2str(code));
}

rd_kafka_t* Connect(const char* brokers, const char* compression) {
  std::array<char, 512> error{};
  rd_kafka_conf_t* const conf = rd_kafka_conf_new();
  for (const auto& [name, value] : {std::pair("bootstrap.servers", brokers),
                                    {"compression.type", compression},
                                    {"enable.idempotence", "true"},
                                    {"partitioner", "murmur2_random"},
                                    {"socket.nagle.disable", "true"},
                                    {"delivery.report.only.error", "true"},
                                    {"queue.buffering.max.messages", "10000000"},
                                    {"queue.buffering.max.kbytes", "100000000"}}) {
    Require(rd_kafka_conf_set(conf, name, value, error.data(), error.size()) == RD_KAFKA_CONF_OK,
            error.data());
  }
  rd_kafka_conf_set_dr_msg_cb(
      conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) { Require(message->err); });
  rd_kafka_t* const producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, error.data(), error.size());
  Require(producer != nullptr, error.data());
  return producer;
}

void Send(rd_kafka_t* producer, rd_kafka_topic_t* topic, std::span<std::string> lines) {
  for (size_t at = 0; at + 1 < lines.size(); at += 2) {
    std::string& value = lines[at + 1];
    if (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, 0, value.data(), value.size(),
                         lines[at].data(), lines[at].size(), nullptr) != 0) {
      Require(rd_kafka_last_error());
    }
  }
  Require(rd_kafka_flush(producer, kPatienceMs));
}

}  // namespace

int main(int count, char** arguments) {
  Require(count == 5, "see the top of produce.cc for the arguments");
  std::vector<std::string> lines;
  std::ifstream file(arguments[4]);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  Require(lines.size() >= 2, "no records");

  rd_kafka_t* const producer = Connect(arguments[1], arguments[3]);
  rd_kafka_topic_t* const topic = rd_kafka_topic_new(producer, arguments[2], nullptr);
  Send(producer, topic, std::span(lines).first(2));  // Connecting is not timed.
  const auto start = std::chrono::steady_clock::now();
  Send(producer, topic, std::span(lines).subspan(2));
  std::printf("%f\n",
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  rd_kafka_topic_destroy(topic);
  rd_kafka_destroy(producer);
}
