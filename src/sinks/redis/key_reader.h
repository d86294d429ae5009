#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "redis/connection.h"
#include "sinks/sink.h"

// The reads of Sink, as pipelined commands on a connection that has no replies outstanding.
namespace freshet::redis {

std::vector<Row> RecallRows(Connection& connection, const View& view,
                            std::span<const std::string> keys, Arena& arena);

std::vector<Drift> CompareRows(Connection& connection, const View& view, std::span<const Row> rows);

std::vector<std::string> ScanPrefix(Connection& connection, const std::string& prefix,
                                    std::string& cursor);

// A set of links always holds the empty string, so that its loss can be told from its being empty.
std::vector<std::vector<std::string>> ScanSets(Connection& connection, const View& set,
                                               std::span<const std::string> keys,
                                               std::span<std::string> cursors);
std::vector<std::string> FindMisfits(Connection& connection, const View& view,
                                     std::span<const std::string> keys);
std::optional<std::vector<std::vector<std::string>>> RangeLinks(
    Connection& connection, const std::string& key, std::span<const std::string> prefixes,
    size_t limit);

}  // namespace freshet::redis
