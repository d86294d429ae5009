#include "sinks/redis/server_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sinks/redis/names.h"

namespace freshet::redis {
namespace {

// The error that a command gets as it joins a MULTI block, if any.
// A node of a Cluster looks at the ACL before it redirects, so any will do.
std::string Refusal(Router& router, std::initializer_list<std::string_view> words) {
  Connection& connection = router.To(router.OwnerOf(0));
  connection.Call({"MULTI"});
  connection.Send(words);
  const resp::Token reply = resp::Cursor(connection.Receive()).Next();
  std::string refusal(reply.is_error() ? reply.text : "");
  connection.Call({"DISCARD"});
  return refusal;
}

std::vector<Error> CheckNode(Router& router, Router::Node& node, const Config& config,
                             const Plan& plan) {
  const std::string info(router.To(node).Call({"INFO"}).Next().text);
  const std::string redis = "Redis at " + node.host.Address();
  std::vector<Error> problems;

  const std::string_view version = InfoField(info, "redis_version");
  if (ParseNumber<int>(version.substr(0, version.find('.'))).value_or(0) < 7) {
    problems.emplace_back(ErrorKind::kConfig, fmt::format("{} is version {}", redis, version),
                          "use Redis 7 or later, or Valkey");
  }
  if (InfoField(info, "role") == "slave") {
    if (router.cluster() || UsesSentinel(config.redis)) throw Deposed(node.host);
    problems.emplace_back(ErrorKind::kConfig, redis + " is a replica",
                          "point `redis` at the primary");
  }
  const std::string_view policy = InfoField(info, "maxmemory_policy");
  const auto complete = std::ranges::find_if(plan.views, &View::complete);
  if (policy.starts_with("allkeys") && complete != plan.views.end()) {
    problems.push_back(config.ErrorAt(
        complete->entry.key.line,
        fmt::format(
            "every row of `{}` must stay in Redis, but maxmemory-policy {} may evict any key",
            complete->schema->name, policy),
        "CONFIG SET maxmemory-policy volatile-lru (or noeviction), or give the entry `load: "
        "on_demand`. If rows were evicted while Freshet was stopped, run `freshet verify "
        "--repair`"));
  }
  return problems;
}

}  // namespace

bool WouldAccept(Router& router, std::initializer_list<std::string_view> words) {
  const std::string refusal = Refusal(router, words);
  return !refusal.starts_with("NOPERM") && !refusal.starts_with("ERR");
}

std::vector<Error> CheckServer(Router& router, const Config& config, const Plan& plan) {
  for (Router::Node* node : router.Primaries()) {
    std::vector<Error> problems = CheckNode(router, *node, config, plan);
    if (!problems.empty()) return problems;
  }
  return {};
}

std::vector<Error> CheckPermissions(Router& router, const Config& config, const Plan& plan) {
  std::vector<Error> problems;
  const auto need = [&](std::initializer_list<std::string_view> words) {
    const std::string refusal = Refusal(router, words);
    if (!refusal.starts_with("NOPERM")) return;
    const Error error = router.Explain(refusal);
    problems.emplace_back(
        error.kind(),
        fmt::format("{} ({} {})", error.cause(), *words.begin(), *(words.begin() + 1)),
        error.cure());
  };
  const Names names(config);
  need({"HSET", names.Checkpoint(), "format", ""});
  need({"PUBLISH", names.ControlChannel(), ""});
  if (router.cluster()) need({"EVAL", "return", "0"});
  for (const View& view : plan.views) {
    if (!problems.empty()) break;
    need({"DEL", view.pattern.Render(Key(view.key_columns.size(), "1"))});
  }
  return problems;
}

}  // namespace freshet::redis
