#pragma once

#include <memory>

#include "config/config.h"
#include "sinks/sink.h"

namespace freshet::redis {

// Connects at once. `config` must outlive the sink.
std::unique_ptr<Sink> OpenSink(const Config& config);

}  // namespace freshet::redis
