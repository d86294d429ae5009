#include <array>

#include "gateway/gateway.h"
#include "gateway/reads/counters.h"
#include "gateway/writes/backlog.h"
#include "http/routes.h"
#include "views/json_object.h"

namespace freshet::http {
namespace {

// As a config would spell it, also where the config left it to the default.
std::string TemplateOf(const View& view) {
  if (!view.entry.key.text.empty()) return view.entry.key.text;
  std::string text = TemplateLiteral(view.schema->name);
  for (const uint32_t column : view.key_columns) {
    text.append(":{").append(view.schema->columns[column].name).append("}");
  }
  return text;
}

std::vector<std::string> EntriesJson(const Freshness& freshness) {
  constexpr std::array kShapes{"hash", "json", "set", "zset"};
  constexpr std::array kWriteModes{"", "through", "behind"};
  std::vector<std::string> entries;
  entries.reserve(freshness.plan->views.size());
  for (const View& view : freshness.plan->views) {
    entries.push_back(
        JsonObject()
            .Text("key", TemplateOf(view))
            .Text("table", view.schema->name)
            .Text("as", kShapes.at(static_cast<size_t>(view.entry.shape)))
            .Text("load", view.entry.on_demand ? "on_demand" : "all")
            .Number("ttl_ms", view.entry.ttl.count())
            .TextOrNull("write", kWriteModes.at(static_cast<size_t>(view.entry.write)))
            .Flag("ready", freshness.Ready(view))
            .Finish());
  }
  return entries;
}

std::string ReadsJson(const gateway::Counters& counters) {
  return JsonObject()
      .Number("near_hits", counters.near_hits.load())
      .Number("hits", counters.hits.load())
      .Number("misses", counters.misses.load())
      .Number("fills", counters.fills.load())
      .Finish();
}

std::string BacklogJson(const gateway::Backlog::Progress& progress) {
  return JsonObject()
      .Number("depth", progress.queued - progress.committed)
      .Raw("error", ErrorJson(progress.stall))
      .Finish();
}

Reply Cache(const Served& served, const Rejections& rejections) {
  const auto freshness = served.RequireFlow(SinkKind::kRedis).exchange().freshness();
  const gateway::Gateway* const gateway = served.gateway;
  const bool writes_behind = gateway != nullptr && rejections.enabled();
  return Reply::Json(
      JsonObject()
          .Raw("reads", gateway != nullptr ? ReadsJson(gateway->counters()) : "null")
          .Raw("write_behind", writes_behind ? BacklogJson(gateway->backlog()) : "null")
          .Array("entries", EntriesJson(*freshness))
          .Finish());
}

// The names of the columns, and not their values.
std::string RejectionJson(const gateway::Rejection& rejection) {
  const auto write = gateway::QueuedWrite::Parse(rejection.write);
  std::vector<std::string> columns;
  for (gateway::CellReader fields(write.fields); !fields.done(); fields.Next()) {
    columns.push_back(json::Quoted(fields.Text()));
  }
  return JsonObject()
      .Text("id", rejection.id)
      .Text("key", Printable(write.key))
      .Text("table", write.table())
      .Array("columns", columns)
      .Text("reason", rejection.reason)
      .Finish();
}

Reply ListRejected(Rejections& rejections, const Request& request) {
  const size_t limit = std::max<size_t>(1, request.Number("limit", 100, Rejections::kPageWrites));
  std::vector<std::string> writes;
  for (const auto& rejection : rejections.List(request.Param("after").value_or(""), limit)) {
    writes.push_back(RejectionJson(rejection));
  }
  return Reply::Json(JsonObject().Array("writes", writes).Finish());
}

Reply RetryRejected(Rejections& rejections, const Request& request) {
  const std::optional<std::string> id = request.Param("id");
  const Rejections::Retried retried = rejections.Retry(id);
  if (id && retried.applied + retried.kept == 0) {
    throw HttpError(404, "no rejected write has this id", "take an id from /v1/rejected");
  }
  return Reply::Json(JsonObject()
                         .Number("applied", retried.applied)
                         .Number("kept", retried.kept)
                         .Raw("refusal", ErrorJson(retried.refusal))
                         .Finish());
}

}  // namespace

Routes CacheRoutes(const Served& served, std::shared_ptr<Rejections> rejections) {
  return {
      {"GET", "/v1/cache", {}, [=](const Request&) { return Cache(served, *rejections); }},
      {"GET",
       "/v1/rejected",
       {"after", "limit"},
       [=](const Request& request) { return ListRejected(*rejections, request); }},
      {"POST",
       "/v1/rejected/retry",
       {"id"},
       [=](const Request& request) { return RetryRejected(*rejections, request); }},
  };
}

}  // namespace freshet::http
