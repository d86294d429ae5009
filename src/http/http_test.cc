#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <latch>
#include <set>
#include <thread>

#include "connect/connectors.h"
#include "core/text.h"
#include "http/api.h"
#include "http/embedded_files.h"
#include "http/router.h"

namespace freshet::http {
namespace {

using testing::HasSubstr;

Reply Fine(const Request& /*request*/) { return Reply::Json("{}"); }

Routes OneOfEachAccess() {
  return {{"GET", "/data", {}, Fine},
          {"GET", "/page", {}, Fine, Access::kPage},
          {"GET", "/probe", {}, Fine, Access::kProbe}};
}

Router OnLoopback(Routes routes) { return {Guard({}, true), std::move(routes)}; }

Reply Get(Router& router, std::string target, Request::Texts headers = {}) {
  return router.Answer(
      {.method = "GET", .target = std::move(target), .headers = std::move(headers)});
}

TEST(Guard, KnowsLoopback) {
  for (const char* host : {"127.0.0.1", "127.9.8.7", "::1", "localhost"}) {
    EXPECT_TRUE(IsLoopback(host)) << host;
  }
  for (const char* host :
       {"", "0.0.0.0", "::", "192.0.2.1", "127.0.0.1.example", "localhost.example"}) {
    EXPECT_FALSE(IsLoopback(host)) << host;
  }
}

TEST(Guard, AnswersOnlyProbesOffLoopbackWithoutAToken) {
  Router router(Guard({.host = "0.0.0.0", .port = 8380}, false), OneOfEachAccess());
  EXPECT_EQ(Get(router, "/probe?from=kubelet", {{"host", "192.0.2.1:8380"}}).status, 200);
  for (const char* path : {"/data", "/page", "/other"}) {
    const Reply reply = Get(router, path, {{"host", "localhost"}, {"authorization", "Bearer "}});
    EXPECT_EQ(reply.status, 403);
    EXPECT_THAT(reply.body, HasSubstr("token: "));
  }
}

TEST(Guard, RefusesToServeTlsOffLoopbackWithoutAToken) {
  EXPECT_THROW(Guard({.tls = {.enabled = true}}, false), Error);
}

TEST(Guard, TakesOnlyTheTokenOffLoopback) {
  Router router(Guard({.password = "sesame"}, false), OneOfEachAccess());
  const auto status = [&](const std::string& header) {
    return Get(router, "/data", {{"host", "freshet.example"}, {"authorization", header}}).status;
  };
  EXPECT_EQ(status("Bearer sesame"), 200);
  EXPECT_EQ(status("bearer  sesame"), 200);
  for (const char* wrong :
       {"", "sesame", "Bearer ", "Bearer sesam", "Bearer sesames", "Bearer SESAME"}) {
    EXPECT_EQ(status(wrong), 401) << wrong;
  }
  EXPECT_EQ(Get(router, "/page", {{"host", "freshet.example"}}).status, 200);
  EXPECT_EQ(Get(router, "/other").status, 401);
}

TEST(Router, PassesOnAnyBytesOfAPathAndAQuery) {
  const auto echo = [](const Request& request) {
    return Reply::Json(request.Required("name") + "|" + request.Required("q"));
  };
  Router router = OnLoopback({{"GET", "/a/{name}/b", {"q"}, echo}});
  EXPECT_TRUE(rc::check([&](const std::string& name, const std::string& query) {
    RC_PRE(!name.empty());
    const Reply reply = Get(router, "/a/" + PercentEncoded(name) + "/b?q=" + PercentEncoded(query));
    RC_ASSERT(reply.body == name + "|" + query);
  }));
  EXPECT_EQ(Get(router, "/a/x+y/b/?q=1+1=2").body, "x+y|1 1=2");
}

TEST(Router, AFullRouteRefusesWhileTheOthersAnswer) {
  std::atomic<size_t> at_work = 0;
  std::latch release(1);
  const auto slow = [&](const Request& request) {
    ++at_work;
    release.wait();
    return Fine(request);
  };
  Router router = OnLoopback({{"GET", "/slow", {}, slow}, {"GET", "/quick", {}, Fine}});
  std::vector<std::jthread> clients(Route().most_at_once);
  for (std::jthread& client : clients) client = std::jthread([&] { Get(router, "/slow"); });
  while (at_work < Route().most_at_once) std::this_thread::yield();
  EXPECT_EQ(Get(router, "/quick").status, 200);
  EXPECT_EQ(Get(router, "/slow").status, 429);
  release.count_down();
  clients.clear();
  EXPECT_EQ(Get(router, "/slow").status, 200);
}

std::string Signature(const std::string& method, const std::string& path,
                      std::vector<std::string> query) {
  std::ranges::sort(query);
  return Lower(method) + " " + path + "?" + Join(query, "&");
}

// All but Connect's, which are one route here.
std::set<std::string> DocumentedOperations() {
  const auto file = std::ranges::find(EmbeddedFiles(), "openapi.yaml", &EmbeddedFile::name);
  const YAML::Node document = YAML::Load(std::string(file->bytes));
  const auto resolved = [&](const YAML::Node& parameter) {
    const auto target = parameter["$ref"].as<std::string>("");
    if (target.empty()) return parameter;
    return document["components"]["parameters"][target.substr(target.rfind('/') + 1)];
  };
  std::set<std::string> operations;
  for (const auto& item : document["paths"]) {
    const auto path = item.first.as<std::string>();
    if (path.starts_with("/connector")) continue;
    for (const auto& operation : item.second) {
      std::vector<std::string> query;
      for (const YAML::Node& listed : operation.second["parameters"]) {
        const YAML::Node parameter = resolved(listed);
        if (parameter["in"].Scalar() == "query") query.push_back(parameter["name"].Scalar());
      }
      operations.insert(Signature(operation.first.Scalar(), path, query));
    }
  }
  return operations;
}

TEST(OpenApi, ListsExactlyTheRoutesAndTheirParameters) {
  const Deployment deployment{Config()};
  connect::Connectors connectors(deployment.config());
  std::set<std::string> served;
  for (const Route& route : AllRoutes({deployment, connectors})) {
    if (route.access == Access::kPage || route.method == "*") continue;
    served.insert(Signature(route.method, route.path, route.query));
  }
  EXPECT_THAT(served, testing::ContainerEq(DocumentedOperations()));
}

}  // namespace
}  // namespace freshet::http
