#pragma once

#include <memory>

#include "config/config.h"
#include "sinks/sink.h"

namespace freshet::kurrentdb {

class Store;

// `config` is a result of Config::For(), and must outlive the sink.
std::unique_ptr<Sink> OpenSink(const Config& config);

// The same on a store that is already open.
std::unique_ptr<Sink> MakeSink(const Config& config, std::unique_ptr<Store> store);

}  // namespace freshet::kurrentdb
