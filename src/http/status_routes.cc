#include <fmt/core.h>

#include <algorithm>

#include "http/routes.h"
#include "service/status_json.h"
#include "views/json_object.h"

namespace freshet::http {
namespace {

Reply Line(int status, const std::string& text) {
  return {.status = status, .content_type = "text/plain", .body = text + "\n"};
}

// It is open to anybody, so it gives a state and no more.
Reply Readiness(const Served& served) {
  const std::vector<PipelineStatus> pipelines = served.Pipelines();
  const auto ill = std::ranges::find_if_not(pipelines, &PipelineStatus::healthy);
  if (ill != pipelines.end()) return Line(503, ill->state);
  return Line(200, pipelines.empty() ? "idle" : pipelines.front().state);
}

// Addresses and names only: an Endpoint also holds a password.
Reply Info(const Config& config) {
  const std::string source = config.source.scheme.empty()
                                 ? "null"
                                 : JsonObject()
                                       .Text("kind", config.source.scheme)
                                       .Text("address", config.source.Address())
                                       .TextOrNull("database", config.source.database)
                                       .Finish();
  std::vector<std::string> sinks;
  for (const SinkKind sink : config.Sinks()) sinks.push_back(json::Quoted(NameOf(sink)));
  return Reply::Json(JsonObject()
                         .Text("name", config.name)
                         .Text("version", FRESHET_VERSION)
                         .Raw("source", source)
                         .Array("sinks", sinks)
                         .TextOrNull("gateway", config.gateway ? config.gateway->Address() : "")
                         .Finish());
}

Reply SetPaused(const Deployment& deployment, const std::string& sink, bool paused) {
  std::vector<std::string> names;
  for (const std::unique_ptr<Flow>& flow : deployment.flows()) {
    if (names.emplace_back(NameOf(flow->config().sink)) != sink) continue;
    flow->exchange().SetPaused(paused);
    Reply reply = Reply::Json(JsonObject().Text("sink", sink).Flag("paused", paused).Finish());
    reply.status = 202;
    return reply;
  }
  throw HttpError(404, "the config has no such pipeline",
                  names.empty() ? "for a connector, PUT /connectors/NAME/pause"
                                : "name one of " + Join(names, ", "));
}

}  // namespace

Routes StatusRoutes(const Served& served) {
  const auto set_paused = [served](bool paused) {
    return [served, paused](const Request& request) {
      return SetPaused(served.deployment, request.Required("sink"), paused);
    };
  };
  const auto status = [served](const Request&) {
    return Reply::Json(StatusJson(served.deployment.config().name, served.Pipelines()));
  };
  return {
      {"GET", "/healthz", {}, [](const Request&) { return Line(200, "ok"); }, Access::kProbe},
      {"GET",
       "/readyz",
       {},
       [served](const Request&) { return Readiness(served); },
       Access::kProbe},
      {"GET",
       "/v1/info",
       {},
       [served](const Request&) { return Info(served.deployment.config()); }},
      {"GET", "/v1/status", {}, status},
      {"POST", "/v1/pipelines/{sink}/pause", {}, set_paused(true)},
      {"POST", "/v1/pipelines/{sink}/resume", {}, set_paused(false)},
  };
}

}  // namespace freshet::http
