#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "core/endpoint.h"
#include "pipeline/status.h"

namespace httplib {
class Server;
}

namespace freshet::http {

// Serves /healthz and /readyz from construction to destruction. Throws kConfig if it cannot listen.
class Server {
 public:
  Server(const Endpoint& address, std::function<PipelineStatus()> status);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
};

}  // namespace freshet::http
