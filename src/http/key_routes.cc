#include <fmt/core.h>

#include <map>

#include "gateway/gateway.h"
#include "http/mapped_key.h"
#include "http/pool.h"
#include "http/routes.h"
#include "redis/connection.h"

namespace freshet::http {
namespace {

// Waiting for a place costs as much as a cached read does.
constexpr size_t kReadsAtOnce = 256;

// Reads rows as a client of the gateway, which alone knows when Redis may answer.
class RowReader {
 public:
  explicit RowReader(const Served& served) : served_(served) {
    for (const std::string level : {"", "strong", "bounded", "eventual"}) {
      pools_.try_emplace(level, kReadsAtOnce, [this, level] { return Connect(level); });
    }
  }

  Reply Read(const Request& request) {
    const auto pool = pools_.find(request.Param("consistency").value_or(""));
    if (pool == pools_.end()) {
      throw HttpError(400, "`consistency` is no read level", "use strong, bounded or eventual");
    }
    const MappedKey mapped = MappedKey::Find(served_, request.Required("key"));
    std::optional<std::string> row = pool->second.Use([&](redis::Connection& gateway) {
      gateway.Send({mapped.read_command(), mapped.key});
      const resp::Cursor reply(gateway.Receive());
      if (const resp::Token head = resp::Cursor(reply).Next(); head.is_error()) {
        throw HttpError(503, fmt::format("the row cannot be read: {}", head.text),
                        "try again; /v1/status says why if it lasts");
      }
      return mapped.ValueJson(reply);
    });
    if (row) return Reply::Json(*std::move(row));
    throw HttpError(404, fmt::format("no row of `{}` has this key", mapped.view->schema->name),
                    "check the key's exact bytes, and the entry's `where`");
  }

 private:
  std::unique_ptr<redis::Connection> Connect(const std::string& level) const {
    if (served_.gateway == nullptr) {
      throw HttpError(404, "rows are read through the gateway, which needs a database as `source`",
                      "read the key with a Redis client");
    }
    std::unique_ptr<redis::Connection> gateway = served_.gateway->Connect();
    if (!level.empty()) gateway->Call({"FRESHET.CONSISTENCY", level});
    return gateway;
  }

  Served served_;
  std::map<std::string, Pool<redis::Connection>> pools_;  // By level; empty for the config's.
};

}  // namespace

Routes KeyRoutes(const Served& served) {
  const auto reader = std::make_shared<RowReader>(served);
  return {{.method = "GET",
           .path = "/v1/keys/{key}",
           .query = {"consistency"},
           .handle = [reader](const Request& request) { return reader->Read(request); },
           .most_at_once = kReadsAtOnce}};
}

}  // namespace freshet::http
