#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/config.h"
#include "pipeline/status.h"

// Kafka Connect's REST routes (docs/connect.md), free of any HTTP library.
namespace freshet::connect {

struct Request {
  std::string method;                                      // In capitals.
  std::string path;                                        // Percent-decoded, without the query.
  std::vector<std::pair<std::string, std::string>> query;  // Decoded; a name may repeat.
  std::string body;
};

struct Response {
  int status = 200;
  std::string body;  // JSON, or empty for none.
};

struct ConnectorStatus {
  std::string name;
  PipelineStatus pipeline;
};

// The connectors of one process, each a Deployment of its own. Thread-safe. The caller decides who
// may make a request.
class Connectors {
 public:
  // Nothing is read or run until Start().
  explicit Connectors(const Config& config);
  ~Connectors();
  Connectors(const Connectors&) = delete;
  Connectors& operator=(const Connectors&) = delete;

  // Runs the connectors stored in `data_dir`, if any. Throws kConfig if they cannot be read.
  void Start();

  // Failures are responses too, in Connect's form. May block while a connector stops.
  Response Handle(const Request& request);

  // By name. Does not wait for Handle().
  std::vector<ConnectorStatus> Status() const;

 private:
  class Routes;
  std::unique_ptr<Routes> routes_;
};

}  // namespace freshet::connect
