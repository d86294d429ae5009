#include "connect/replies.h"

#include <fmt/core.h>

#include <set>

#include "core/text.h"
#include "views/json.h"

namespace freshet::connect {
namespace {

// A connector has one task, unless it is stopped.
std::string TaskList(const Description& connector, const std::string& task) {
  return connector.definition.target == Target::kStopped ? "[]" : "[" + task + "]";
}

std::string TaskIdJson(const Description& connector) {
  return fmt::format(R"({{"connector":{},"task":0}})", json::Quoted(connector.definition.name));
}

std::string_view TypeOf(const Description& connector) {
  return connector.plugin == nullptr ? "unknown" : connector.plugin->type();
}

}  // namespace

std::string ConfigJson(const Description& connector) {
  return SettingsJson(Masked(connector.definition.settings));
}

std::string InfoJson(const Description& connector) {
  return fmt::format(R"({{"name":{},"config":{},"tasks":{},"type":"{}"}})",
                     json::Quoted(connector.definition.name), ConfigJson(connector),
                     TaskList(connector, TaskIdJson(connector)), TypeOf(connector));
}

std::string StatusJson(const Description& connector, std::string_view worker) {
  return fmt::format(
      R"({{"name":{},"connector":{{"state":"{}","worker_id":{}}},"tasks":{},"type":"{}"}})",
      json::Quoted(connector.definition.name), NameOf(connector.definition.target),
      json::Quoted(worker), TaskList(connector, TaskStatusJson(connector, worker)),
      TypeOf(connector));
}

std::string TasksJson(const Description& connector) {
  return TaskList(connector, fmt::format(R"({{"id":{},"config":{}}})", TaskIdJson(connector),
                                         ConfigJson(connector)));
}

std::string TaskStatusJson(const Description& connector, std::string_view worker) {
  const std::optional<Error>& error = connector.status.error;
  return fmt::format(R"({{"id":0,"state":"{}","worker_id":{}{}}})",
                     error ? "FAILED" : NameOf(connector.definition.target), json::Quoted(worker),
                     error ? R"(,"trace":)" + json::Quoted(error->Describe()) : "");
}

std::string PluginsJson() {
  std::vector<std::string> items;
  for (const Plugin& plugin : Plugins()) {
    items.push_back(fmt::format(R"({{"class":"{}","type":"{}","version":"{}"}})", plugin.name,
                                plugin.type(), FRESHET_VERSION));
  }
  return "[" + Join(items, ",") + "]";
}

// It shows no value: one of an unsupported property may be a secret that Freshet does not know for
// one.
std::string ValidationJson(const Plugin& plugin, const Settings& settings,
                           const Problems& problems) {
  std::set<std::string> names;
  for (const auto& [name, value] : settings) names.insert(name);
  for (const auto& [name, problem] : problems) names.insert(name);
  std::vector<std::string> items;
  for (const std::string& name : names) {
    const auto problem = problems.find(name);
    items.push_back(
        fmt::format(R"({{"definition":{{"name":{0}}},"value":{{"name":{0},"value":null,)"
                    R"("recommended_values":[],"errors":[{1}],"visible":true}}}})",
                    json::Quoted(name),
                    problem == problems.end() ? "" : json::Quoted(problem->second.Describe())));
  }
  return fmt::format(R"({{"name":"{}","error_count":{},"groups":[],"configs":[{}]}})", plugin.name,
                     problems.size(), Join(items, ","));
}

std::string ErrorJson(int status, std::string_view message) {
  return fmt::format(R"({{"error_code":{},"message":{}}})", status, json::Quoted(message));
}

}  // namespace freshet::connect
