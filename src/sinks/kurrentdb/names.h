#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "core/row.h"
#include "core/schema.h"

// The names of streams. No two rows share one, and $by_category, which splits a name at its first
// dash, finds the table.
namespace freshet::kurrentdb {

// `<table>-`
std::string StreamPrefix(std::string_view table);
// What follows the prefix: a row's key, or for the table's truncations a name that no key has.
void AppendStreamKey(const TableSchema& table, Row row, std::string& out);
inline constexpr std::string_view kTruncations = "$truncate";

std::string CheckpointStreamName(const Config& config);
std::string GapStreamName(const Config& config, std::string_view table);
inline std::string MetadataStreamName(const std::string& stream) { return "$$" + stream; }

}  // namespace freshet::kurrentdb
