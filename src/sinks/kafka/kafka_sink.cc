#include "sinks/kafka/kafka_sink.h"

namespace freshet::kafka {

std::unique_ptr<Sink> OpenSink(const Config& /*config*/) {
  throw Error(ErrorKind::kConfig, "this version has no kafka sink", "remove it from the config");
}

}  // namespace freshet::kafka
