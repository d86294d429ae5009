#pragma once

#include <span>
#include <string>

#include "pipeline/status.h"

namespace freshet {

// What `freshet status --json` prints and the HTTP API returns (docs/commands.md).
std::string StatusJson(const std::string& name, std::span<const PipelineStatus> pipelines);

}  // namespace freshet
