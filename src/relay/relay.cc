#include "relay/relay.h"

namespace freshet::relay {

std::unique_ptr<Flow> MakeFlow(Config, Flow::SinkOpener, Flow::Refusal) { return nullptr; }
std::vector<Error> Check(const Config&, const Flow::SinkOpener&) { return {}; }

}  // namespace freshet::relay
