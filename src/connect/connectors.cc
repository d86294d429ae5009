#include "connect/connectors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "connect/replies.h"
#include "connect/worker.h"
#include "core/text.h"
#include "views/json.h"

namespace freshet::connect {
namespace {

Response Failure(int status, std::string_view message) {
  return {status, ErrorJson(status, message)};
}

bool Asks(const Request& request, std::string_view name, std::string_view value) {
  return std::ranges::any_of(
      request.query, [&](const auto& pair) { return pair.first == name && pair.second == value; });
}

}  // namespace

class Connectors::Routes {
 public:
  explicit Routes(const Config& config)
      : worker_(config), address_(config.http ? config.http->Address() : "") {}

  void Start() {
    const std::scoped_lock lock(changing_);
    worker_.Start();
  }

  const Worker& worker() const { return worker_; }

  Response Handle(const Request& request) {
    // The second segment is a name, and the rest say what is wanted of it.
    std::string shape;
    Call call{request};
    size_t segments = 0;
    for (const std::string_view segment : Split(request.path, '/')) {
      if (segment.empty()) continue;
      if (++segments == 2) call.name = segment;
      shape.append("/").append(segments == 2 ? "*" : segment);
    }
    const auto route = std::ranges::find_if(Table(), [&](const Route& each) {
      return each.shape == shape && each.method == request.method;
    });
    if (route == Table().end()) {
      const bool known = std::ranges::count(Table(), shape, &Route::shape) > 0;
      return Failure(known ? 405 : 404, "there is no such route: docs/connect.md lists them");
    }
    std::unique_lock lock(changing_, std::defer_lock);
    if (request.method != "GET") lock.lock();
    call.found = worker_.Find(call.name);
    if (route->needs_connector && !call.found) {
      return Failure(404, fmt::format("Connector {} not found", Printable(call.name)));
    }
    return (this->*route->answer)(call);
  }

 private:
  struct Call {
    const Request& request;
    std::string name;
    std::optional<Description> found;
  };

  struct Route {
    std::string_view method;
    std::string_view shape;
    Response (Routes::*answer)(const Call&);
    bool needs_connector = true;
  };

  static std::span<const Route> Table() {
    static constexpr auto kTable = std::to_array<Route>({
        {"GET", "/connectors", &Routes::List, false},
        {"POST", "/connectors", &Routes::Create, false},
        {"GET", "/connectors/*", &Routes::Show<InfoJson>},
        {"DELETE", "/connectors/*", &Routes::Delete},
        {"GET", "/connectors/*/config", &Routes::Show<ConfigJson>},
        {"PUT", "/connectors/*/config", &Routes::Configure, false},
        {"PATCH", "/connectors/*/config", &Routes::Configure},
        {"GET", "/connectors/*/status", &Routes::ShowStatus},
        {"PUT", "/connectors/*/pause", &Routes::Turn<Target::kPaused, 202>},
        {"PUT", "/connectors/*/resume", &Routes::Turn<Target::kRunning, 202>},
        {"PUT", "/connectors/*/stop", &Routes::Turn<Target::kStopped, 204>},
        {"POST", "/connectors/*/restart", &Routes::Restart},
        {"GET", "/connectors/*/tasks", &Routes::Show<TasksJson>},
        {"GET", "/connectors/*/tasks/0/status", &Routes::ShowTask},
        {"POST", "/connectors/*/tasks/0/restart", &Routes::Restart},
        {"DELETE", "/connectors/*/offsets", &Routes::ResetOffsets},
        {"GET", "/connector-plugins", &Routes::ListPlugins, false},
        {"PUT", "/connector-plugins/*/config/validate", &Routes::Validate, false},
    });
    return kTable;
  }

  Response List(const Call& call) {
    const bool status = Asks(call.request, "expand", "status");
    const bool info = Asks(call.request, "expand", "info");
    std::vector<std::string> items;
    for (const Description& connector : worker_.All()) {
      std::vector<std::string> parts;
      if (status) parts.push_back(R"("status":)" + StatusJson(connector, address_));
      if (info) parts.push_back(R"("info":)" + InfoJson(connector));
      items.push_back(json::Quoted(connector.definition.name) +
                      (parts.empty() ? "" : ":{" + Join(parts, ",") + "}"));
    }
    const std::string all = Join(items, ",");
    return {200, status || info ? "{" + all + "}" : "[" + all + "]"};
  }

  Response Create(const Call& call) {
    Definition definition = ParseCreation(call.request.body);
    if (worker_.Find(definition.name)) {
      return Failure(409, fmt::format("Connector {} already exists", definition.name));
    }
    definition.settings = Unmasked(definition.settings, {});
    worker_.Put(definition);
    return {201, InfoJson(*worker_.Find(definition.name))};
  }

  Response Configure(const Call& call) {
    Definition definition = call.found ? call.found->definition : Definition{call.name};
    const Settings base = call.request.method == "PATCH" ? Masked(definition.settings) : Settings();
    definition.settings = Unmasked(ParseSettings(call.request.body, base), definition.settings);
    worker_.Put(definition);
    return {call.found ? 200 : 201, InfoJson(*worker_.Find(call.name))};
  }

  template <std::string (*Json)(const Description&)>
  Response Show(const Call& call) {
    return {200, Json(*call.found)};
  }

  Response ShowStatus(const Call& call) { return {200, StatusJson(*call.found, address_)}; }

  Response ShowTask(const Call& call) {
    if (call.found->definition.target == Target::kStopped) {
      return Failure(404, "a stopped connector has no task: resume it");
    }
    return {200, TaskStatusJson(*call.found, address_)};
  }

  Response Delete(const Call& call) {
    worker_.Remove(call.name);
    return {204};
  }

  template <Target To, int Code>
  Response Turn(const Call& call) {
    Definition definition = call.found->definition;
    definition.target = To;
    worker_.Put(definition);
    return {Code};
  }

  Response Restart(const Call& call) {
    const bool only_failed = Asks(call.request, "onlyFailed", "true");
    if (!only_failed || call.found->status.error) worker_.Restart(call.name);
    if (!only_failed && !Asks(call.request, "includeTasks", "true")) return {204};
    return {202, StatusJson(*worker_.Find(call.name), address_)};
  }

  Response ResetOffsets(const Call& call) {
    if (call.found->plugin == nullptr || !call.found->plugin->is_source) {
      return Failure(400, "a sink's offsets cannot be reset: post it under another name");
    }
    if (call.found->definition.target != Target::kStopped) {
      return Failure(400, "the connector is not stopped: PUT /connectors/NAME/stop first");
    }
    worker_.Forget(call.name);
    return {200, R"({"message":"The offsets for this connector have been reset successfully"})"};
  }

  Response ListPlugins(const Call& /*call*/) { return {200, PluginsJson()}; }

  Response Validate(const Call& call) {
    Definition definition{.settings = ParseSettings(call.request.body)};
    const auto named = definition.settings.find("name");
    definition.name = named == definition.settings.end() ? "unnamed" : Trim(named->second);
    const Translation translation = Translate(definition);
    if (translation.plugin == nullptr || translation.plugin != FindPlugin(call.name)) {
      return Failure(400,
                     "the path and `connector.class` must both name the same one of those "
                     "that GET /connector-plugins lists");
    }
    return {200, ValidationJson(*translation.plugin, definition.settings, translation.problems)};
  }

  std::mutex changing_;
  Worker worker_;
  const std::string address_;
};

Connectors::Connectors(const Config& config) : routes_(std::make_unique<Routes>(config)) {}
Connectors::~Connectors() = default;

void Connectors::Start() { routes_->Start(); }

Response Connectors::Handle(const Request& request) {
  try {
    return routes_->Handle(request);
  } catch (const Error& error) {
    return Failure(error.kind() == ErrorKind::kConfig ? 400 : 500, error.Describe());
  }
}

std::vector<ConnectorStatus> Connectors::Status() const {
  std::vector<ConnectorStatus> all;
  for (Description& connector : routes_->worker().All()) {
    all.push_back({std::move(connector.definition.name), std::move(connector.status)});
  }
  return all;
}

}  // namespace freshet::connect
