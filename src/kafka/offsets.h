#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "kafka/client.h"

namespace freshet::kafka {

using Partition = std::pair<std::string, int32_t>;  // A topic, and a number in it.
using Offsets = std::map<Partition, int64_t>;

PartitionListPtr ListOf(const Offsets& offsets);
std::span<const rd_kafka_topic_partition_t> ItemsOf(const rd_kafka_topic_partition_list_t& list);

// Replaces each RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END with the offset that it stands for
// now, in one request to each broker. Returns the failure, if any.
[[nodiscard]] std::optional<Error> Resolve(const Client& client, Offsets& offsets, int timeout_ms);

}  // namespace freshet::kafka
