#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <future>
#include <latch>
#include <set>
#include <thread>

#include "connect/connectors.h"
#include "core/text.h"
#include "http/api.h"
#include "http/embedded_files.h"
#include "http/protocol.h"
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

std::future<Reply> Ask(Router& router, std::string target, Request::Texts headers = {}) {
  const auto promise = std::make_shared<std::promise<Reply>>();
  router.Answer({.method = "GET", .target = std::move(target), .headers = std::move(headers)},
                [promise](Reply reply) { promise->set_value(std::move(reply)); });
  return promise->get_future();
}

Reply Get(Router& router, std::string target, Request::Texts headers = {}) {
  return Ask(router, std::move(target), std::move(headers)).get();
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
  for (size_t i = 0; i < Route().most_at_once; ++i) Ask(router, "/slow");
  while (at_work < Route().most_at_once) std::this_thread::yield();
  EXPECT_EQ(Get(router, "/quick").status, 200);
  std::future<Reply> late = Ask(router, "/slow");
  router.Expire(Clock::now() + std::chrono::seconds(2));
  EXPECT_EQ(late.get().status, 429);
  std::future<Reply> patient = Ask(router, "/slow");
  router.Expire(Clock::now());
  release.count_down();
  EXPECT_EQ(patient.get().status, 200);
}

// What is made of `wire` when it comes `piece` bytes at a time: each request, and then any refusal.
std::vector<std::string> ReadInPieces(std::string_view wire, size_t piece) {
  RequestReader reader;
  std::vector<std::string> seen;
  try {
    for (size_t used = 0, arrived = 0; arrived < wire.size();) {
      arrived = std::min(arrived + piece, wire.size());
      std::string_view rest = wire.substr(used, arrived - used);
      for (auto step = reader.Read(rest); step != RequestReader::Step::kNeedMore;
           step = reader.Read(rest)) {
        if (step != RequestReader::Step::kWhole) continue;
        const Request& request = reader.request();
        seen.push_back(request.target + "|" + request.Header("x").value_or("") + "|" +
                       request.body);
      }
      used = arrived - rest.size();
    }
  } catch (const HttpError& error) {
    seen.push_back(std::to_string(error.status()));
  }
  return seen;
}

TEST(RequestReader, ReadsTheSameHoweverTheBytesAreCut) {
  const std::string wire =
      "GET /a HTTP/1.1\r\nX: 1%41\r\nx: 2\r\n\r\n"
      "POST /b HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc\r\n"
      "PUT /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2\r\nde\r\n1;a=b\r\nf\r\n0\r\nX: late\r\n\r\n"
      "PUT /d HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\ng\r\n0\r\n\r\n"
      "GET /e HTTP/1.0\r\n\r\n";
  for (size_t piece = 1; piece <= wire.size(); ++piece) {
    EXPECT_THAT(ReadInPieces(wire, piece),
                testing::ElementsAre("/a|1%41, 2|", "/b||abc", "/c||def", "/d||g", "/e||"))
        << piece;
  }
}

TEST(RequestReader, RefusesWhatHasNoEndOrTwo) {
  const std::string post = "POST / HTTP/1.1\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n";
  std::string many_headers = post;
  while (many_headers.size() < 70'000) many_headers += "X: " + std::string(100, 'x') + "\r\n";
  for (const auto& [wire, status] : std::vector<std::pair<std::string, std::string>>{
           {many_headers, "400"},
           {std::string(70'000, 'G'), "400"},
           {"GET /" + std::string(9000, 'x') + " HTTP/1.1\r\n\r\n", "414"},
           {post + "Content-Length: 1048577\r\n\r\n", "413"},
           {chunked + "\r\n100001\r\n", "413"},
           {chunked + "\r\n1;" + std::string(1'200'000, 'x'), "413"},
           {chunked + "Content-Length: 1\r\n\r\n", "400"},
           {post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "400"},
           {post + "Transfer-Encoding: gzip\r\n\r\nGET / HTTP/1.1\r\n\r\n", "400"}}) {
    for (const size_t piece : {size_t{1000}, wire.size()}) {
      EXPECT_THAT(ReadInPieces(wire, piece), testing::ElementsAre(status)) << wire.substr(0, 70);
    }
  }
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
