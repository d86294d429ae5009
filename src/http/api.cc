#include "http/api.h"

#include <fmt/core.h>

#include "connect/connectors.h"
#include "http/history_routes.h"
#include "http/routes.h"

namespace freshet::http {

std::vector<PipelineStatus> Served::Pipelines() const {
  std::vector<PipelineStatus> pipelines = deployment.Status();
  for (connect::ConnectorStatus& connector : connectors.Status()) {
    pipelines.push_back(std::move(connector.pipeline));
    pipelines.back().sink = "connector:" + connector.name;
  }
  return pipelines;
}

Flow& Served::RequireFlow(SinkKind sink) const {
  if (Flow* const flow = deployment.Find(sink)) return *flow;
  throw HttpError(404, fmt::format("the config has no `{}`", NameOf(sink)),
                  fmt::format("add `{}` to the config, and restart Freshet", NameOf(sink)));
}

Routes AllRoutes(const Served& served) {
  const auto rejections = std::make_shared<Rejections>(served.deployment);
  Routes all;
  for (const Routes& part :
       {KeyRoutes(served), StatusRoutes(served), InspectRoutes(served),
        CacheRoutes(served, rejections), MetricsRoutes(served, rejections), SearchRoutes(served),
        HistoryRoutes(served.deployment), ConnectorRoutes(served), FileRoutes()}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace freshet::http
