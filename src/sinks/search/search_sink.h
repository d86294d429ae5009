#pragma once

#include <memory>

#include "config/config.h"
#include "sinks/sink.h"

namespace freshet::search {

// `config` is a result of Config::For(), and must outlive the sink.
std::unique_ptr<Sink> OpenSink(const Config& config);

}  // namespace freshet::search
