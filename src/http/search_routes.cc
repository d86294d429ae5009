#include "http/routes.h"
#include "sinks/search/query.h"

namespace freshet::http {

Routes SearchRoutes(const Served& served) {
  const auto search = [served](const Request& request) {
    const Config& config = served.RequireFlow(SinkKind::kSearch).config();
    return Reply::Json(search::Search(*config.search, request.Required("index"),
                                      request.Param("q").value_or(""),
                                      request.Number("limit", 10, search::kMostHits),
                                      request.Number("offset", 0, search::kDeepestHit)));
  };
  return {{"GET", "/v1/search/{index}", {"q", "limit", "offset"}, search}};
}

}  // namespace freshet::http
