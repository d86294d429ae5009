#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/config.h"
#include "pipeline/flow.h"

// `source: kafka://`: from Debezium-format topics into one sink (docs/kafka-source.md). Each
// `config` is a result of Config::For().
namespace freshet::relay {

std::unique_ptr<Flow> MakeFlow(Config config, Flow::SinkOpener open_sink, Flow::Refusal refused);

// For `freshet check`: what stands in the way. Warns of tables with no topic, and changes nothing.
std::vector<Error> Check(const Config& config, const Flow::SinkOpener& open_sink);

// For `freshet uninstall`: as Sink::Installed, with the keys that each topic has given.
std::vector<std::string> Installed(const Config& config, const Flow::SinkOpener& open_sink,
                                   bool remove);

}  // namespace freshet::relay
