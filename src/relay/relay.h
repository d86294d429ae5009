#pragma once

#include <memory>
#include <vector>

#include "config/config.h"
#include "pipeline/flow.h"

// `source: kafka://`: from Debezium-format topics into one sink.
namespace freshet::relay {

// `config` is a result of Config::For().
std::unique_ptr<Flow> MakeFlow(Config config, Flow::SinkOpener open_sink, Flow::Refusal refused);

// For `freshet check`: what stands in the way. Changes nothing.
std::vector<Error> Check(const Config& config, const Flow::SinkOpener& open_sink);

}  // namespace freshet::relay
