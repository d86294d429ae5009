#pragma once

#include <memory>

#include "config/config.h"
#include "core/source.h"
#include "sinks/sink.h"

// The one place that knows every source and sink. `config` is a result of Config::For(), and must
// outlive what is made of it.
namespace freshet {

Error NoDatabase();

std::unique_ptr<Source> MakeSource(const Config& config);  // Throws NoDatabase().
std::unique_ptr<Sink> OpenSink(const Config& config);

}  // namespace freshet
