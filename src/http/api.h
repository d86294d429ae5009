#pragma once

#include <vector>

#include "http/route.h"
#include "pipeline/status.h"
#include "service/deployment.h"

namespace freshet::connect {
class Connectors;
}
namespace freshet::gateway {
class Gateway;
}

// The routes of docs/http.md and openapi.yaml. They exist whatever the config has, and answer 404
// with the cure where it lacks what they need.
namespace freshet::http {

// What the routes answer for. All of it must outlive them.
struct Served {
  const Deployment& deployment;
  connect::Connectors& connectors;
  gateway::Gateway* gateway = nullptr;  // Null unless there are both Redis and a database.

  // The config's pipelines, and then those of the connectors.
  std::vector<PipelineStatus> Pipelines() const;
  // Throws a 404.
  Flow& RequireFlow(SinkKind sink) const;
};

Routes AllRoutes(const Served& served);

}  // namespace freshet::http
