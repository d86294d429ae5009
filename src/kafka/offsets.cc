#include "kafka/offsets.h"

namespace freshet::kafka {

PartitionListPtr ListOf(const Offsets& offsets) {
  PartitionListPtr list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second)
        ->offset = offset;
  }
  return list;
}

std::span<const rd_kafka_topic_partition_t> ItemsOf(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}

std::optional<Error> Resolve(const Client& client, Offsets& offsets, int timeout_ms) {
  if (offsets.empty()) return std::nullopt;
  const PartitionListPtr list = ListOf(offsets);
  rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(client.get(), list.get(), timeout_ms);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
    return client.Failure(code, "find the offsets of the topics");
  for (const rd_kafka_topic_partition_t& item : ItemsOf(*list)) {
    const bool unanswered = item.err == RD_KAFKA_RESP_ERR_NO_ERROR && item.offset < 0;
    code = unanswered ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : item.err;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return client.Failure(code, std::string("find the offsets of ") + item.topic);
    }
    offsets[{item.topic, item.partition}] = item.offset;
  }
  return std::nullopt;
}

}  // namespace freshet::kafka
