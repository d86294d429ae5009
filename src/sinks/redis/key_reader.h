#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "redis/router.h"
#include "sinks/sink.h"

// The reads of Sink, as pipelined commands on a router that has no replies outstanding.
namespace freshet::redis {

std::vector<Row> RecallRows(Router& router, const View& view, std::span<const std::string> keys,
                            Arena& arena);

std::vector<bool> AreHashes(Router& router, std::span<const std::string> keys);

std::vector<Drift> CompareRows(Router& router, const View& view, std::span<const Row> rows);

std::vector<std::vector<std::string>> ScanSets(Router& router, const View& set,
                                               std::span<const std::string> keys,
                                               std::span<std::string> cursors);
std::vector<std::string> FindMisfits(Router& router, const View& view,
                                     std::span<const std::string> keys);

// A set of links always holds the empty string, so that its loss can be told from its being empty.
std::optional<std::vector<std::vector<std::string>>> RangeLinks(
    Router& router, const std::string& key, std::span<const std::string> prefixes, size_t limit);

}  // namespace freshet::redis
