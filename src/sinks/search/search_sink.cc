#include "sinks/search/search_sink.h"

namespace freshet::search {

std::unique_ptr<Sink> OpenSink(const Config& /*config*/) {
  throw Error(ErrorKind::kConfig, "this version has no search sink", "remove it from the config");
}

}  // namespace freshet::search
