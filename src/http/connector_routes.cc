#include "connect/connectors.h"
#include "http/routes.h"

namespace freshet::http {

Routes ConnectorRoutes(const Served& served) {
  const auto pass = [served](const Request& request) {
    connect::Response response = served.connectors.Handle(
        {.method = request.method,
         .path = PercentDecoded(request.target.substr(0, request.target.find('?'))),
         .query = request.query,
         .body = request.body});
    return Reply{.status = response.status, .body = std::move(response.body)};
  };
  return {{.method = "*", .path = "/connectors/*", .handle = pass, .any_query = true},
          {.method = "*", .path = "/connector-plugins/*", .handle = pass, .any_query = true}};
}

}  // namespace freshet::http
