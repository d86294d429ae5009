#include "http/server.h"

#include <fmt/core.h>
#include <httplib.h>

namespace freshet::http {

Server::Server(const Endpoint& address, std::function<PipelineStatus()> status)
    : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(4); };
  server_->set_keep_alive_max_count(1);
  server_->set_payload_max_length(0);
  // The library's default, SO_REUSEPORT, would let two processes share the port unawares.
  server_->set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->Get("/healthz", [](const httplib::Request&, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  server_->Get("/readyz",
               [status = std::move(status)](const httplib::Request&, httplib::Response& response) {
                 const PipelineStatus now = status();
                 response.status = now.healthy() ? 200 : 503;
                 response.set_content(now.state + "\n", "text/plain");
               });
  if (!server_->bind_to_port(address.host, address.port)) {
    throw Error(ErrorKind::kConfig, fmt::format("cannot listen for HTTP on {}", address.Address()),
                "stop what listens there, or set `http` to another address or to `off`");
  }
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  while (!server_->is_running()) std::this_thread::yield();  // Until then, stop() does nothing.
}

Server::~Server() {
  server_->stop();
  thread_.join();
}

}  // namespace freshet::http
