#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "redis/resp.h"
#include "sinks/sink.h"

// A Checkpoint as the fields of one Redis hash, so that it is all there or all gone, and a commit
// rewrites only the fields that changed. docs/architecture.md lists them.
namespace freshet::redis {

inline constexpr std::string_view kCheckpointFormat = "1";

std::string ProgressField(ProgressOf kind, const std::string& name);
std::string EncodeProgress(const Progress& progress);
std::string EncodePartial(const std::map<std::string, uint64_t>& partial);

// Reads a reply to HGETALL. Nothing if it is not a checkpoint; kConfig if it is a newer one.
std::optional<Checkpoint> DecodeCheckpoint(resp::Cursor reply);

}  // namespace freshet::redis
