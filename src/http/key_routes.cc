#include <fmt/core.h>

#include <utility>

#include "gateway/gateway.h"
#include "http/mapped_key.h"
#include "http/routes.h"

namespace freshet::http {
namespace {

// They hold no thread, so this only keeps a slow database from taking every connection.
constexpr size_t kReadsAtOnce = 256;

std::optional<Consistency> LevelIn(const Request& request) {
  const std::string name = request.Param("consistency").value_or("");
  if (name.empty()) return std::nullopt;
  if (const std::optional<Consistency> level = gateway::ParseLevel(name)) return level;
  throw HttpError(400, "`consistency` is no read level", "use strong, bounded or eventual");
}

Reply RowReply(const MappedKey& mapped, std::string_view reply) {
  if (const resp::Token head = resp::Cursor(reply).Next(); head.is_error()) {
    return ErrorReply(HttpError(503, fmt::format("the row cannot be read: {}", head.text),
                                "try again; /v1/status says why if it lasts"));
  }
  if (std::optional<std::string> row = mapped.ValueJson(resp::Cursor(reply))) {
    return Reply::Json(*std::move(row));
  }
  return ErrorReply(HttpError(404,
                              fmt::format("no row of `{}` has this key", mapped.view->schema->name),
                              "check the key's exact bytes, and the entry's `where`"));
}

// Through the gateway, which alone knows when Redis may answer.
void ReadRow(const Served& served, const Request& request, const Respond& respond) {
  const std::optional<Consistency> level = LevelIn(request);
  MappedKey mapped = MappedKey::Find(served, request.Required("key"));
  if (served.gateway == nullptr) {
    throw HttpError(404, "rows are read through the gateway, which needs a database as `source`",
                    "read the key with a Redis client");
  }
  gateway::KeyRead read{
      .key = mapped.key, .hash = mapped.view->entry.shape == Shape::kHash, .consistency = level};
  read.done = [mapped = std::move(mapped), respond](std::string_view reply) {
    respond(RowReply(mapped, reply));
  };
  served.gateway->Read(std::move(read));
}

}  // namespace

Routes KeyRoutes(const Served& served) {
  return {{.method = "GET",
           .path = "/v1/keys/{key}",
           .query = {"consistency"},
           .most_at_once = kReadsAtOnce,
           .start = std::bind_front(ReadRow, served)}};
}

}  // namespace freshet::http
