#include "sinks/history/history_sink.h"

namespace freshet::history {

std::unique_ptr<Sink> OpenSink(const Config& /*config*/) {
  throw Error(ErrorKind::kConfig, "this version has no history sink", "remove it from the config");
}

}  // namespace freshet::history
