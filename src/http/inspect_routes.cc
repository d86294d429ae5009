#include <algorithm>

#include "http/history_routes.h"
#include "http/mapped_key.h"
#include "http/pool.h"
#include "http/routes.h"
#include "redis/router.h"
#include "views/documents.h"
#include "views/json_object.h"

namespace freshet::http {
namespace {

constexpr size_t kIdleConnections = 2;

// What one side has for a key.
struct Side {
  std::string_view state = "absent";
  std::optional<std::string> value;  // JSON.
  std::optional<Error> error;
  int64_t ttl_ms = -1;
  size_t stray_fields = 0;
  std::optional<Key> primary_key;

  JsonObject Json() const {
    JsonObject object;
    object.Text("state", state).Raw("value", value.value_or("null")).Raw("error", ErrorJson(error));
    return object;
  }
};

// With one side down, the other is still worth seeing.
template <typename Read>
Side Attempt(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    return {.state = "unavailable", .error = error};
  }
}

// The table's key, if the key's template has all of its columns. It outlives the row.
std::optional<Key> PrimaryKeyIn(const MappedKey& mapped) {
  const ColumnIds& named = mapped.view->key_columns;
  Key key;
  for (const uint32_t column : mapped.view->schema->key) {
    const auto place = std::ranges::find(named, column);
    if (place == named.end()) return std::nullopt;
    key.push_back(mapped.values[place - named.begin()]);
  }
  return key;
}

// Looks at Redis and at the database themselves, and fills nothing.
class Inspector {
 public:
  explicit Inspector(const Served& served)
      : served_(served),
        redis_(
            kIdleConnections,
            [served] { return std::make_unique<redis::Router>(served.deployment.config().redis); }),
        databases_(kIdleConnections, [served] { return served.deployment.source()->Connect(); }) {}

  Reply Inspect(const Request& request) {
    const MappedKey mapped = MappedKey::Find(served_, request.Required("key"));
    const View& view = *mapped.view;
    const Side cached = Attempt([&] { return InRedis(mapped); });
    const Side stored = Attempt([&] { return InDatabase(mapped); });
    const std::optional<Key> key = stored.primary_key ? stored.primary_key : PrimaryKeyIn(mapped);
    return Reply::Json(
        JsonObject()
            .Text("table", view.schema->name)
            .Text("shape", view.entry.shape == Shape::kHash ? "hash" : "json")
            .Flag("complete", view.complete())
            .Raw("redis",
                 cached.Json()
                     .Raw("ttl_ms", cached.ttl_ms < 0 ? "null" : std::to_string(cached.ttl_ms))
                     .Number("stray_fields", cached.stray_fields)
                     .Finish())
            .Raw("database", stored.Json().Finish())
            .Raw("history_key", key ? json::Quoted(HistoryKey(*key)) : "null")
            .Finish());
  }

 private:
  Side InRedis(const MappedKey& mapped) {
    Side found = redis_.Use([&](redis::Router& redis) {
      Side side;
      side.value =
          mapped.ValueJson(redis.Call({mapped.read_command(), mapped.key}), &side.stray_fields);
      if (!side.value) return side;
      side.state = "present";
      side.ttl_ms = redis.Call({"PTTL", mapped.key}).Next().number;
      return side;
    });
    // Until the entry is ready, absence means nothing and a string may hold an excluded column.
    const bool telling = found.value && mapped.view->entry.shape == Shape::kHash;
    if (!telling && !mapped.freshness->Ready(*mapped.view)) return {.state = "rebuilding"};
    return found;
  }

  Side InDatabase(const MappedKey& mapped) {
    if (served_.deployment.source() == nullptr) return {.state = "none"};
    const View& view = *mapped.view;
    return databases_.Use([&](Database& database) {
      RowSet found;
      database.Lookup(*view.schema, view.key_columns, {&mapped.values, 1}, found);
      Side side;
      for (Row row : found.rows) {
        if (!HasValues(row, view.key_columns) || view.KeyFor(row) != mapped.key) continue;
        side.primary_key = KeyOf(row, view.schema->key);
        // The API shows no row that the entry's `where` keeps out of Redis.
        side.state = view.Holds(row) ? "present" : "filtered";
        if (!view.Holds(row)) continue;
        AddEmbeds(database, view, {&row, 1}, found.arena);
        view.AppendJson(row, side.value.emplace());
        break;
      }
      return side;
    });
  }

  Served served_;
  Pool<redis::Router> redis_;
  Pool<Database> databases_;
};

}  // namespace

Routes InspectRoutes(const Served& served) {
  const auto inspector = std::make_shared<Inspector>(served);
  return {{"GET", "/v1/keys/{key}/inspect", {}, [inspector](const Request& request) {
             return inspector->Inspect(request);
           }}};
}

}  // namespace freshet::http
