#include "sinks/kurrentdb/kurrentdb_sink.h"

namespace freshet::kurrentdb {

std::unique_ptr<Sink> OpenSink(const Config& /*config*/) {
  throw Error(ErrorKind::kConfig, "this version has no kurrentdb sink",
              "remove it from the config");
}

}  // namespace freshet::kurrentdb
