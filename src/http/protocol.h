#pragma once

#include <httplib.h>

#include <atomic>
#include <memory>

#include "core/endpoint.h"
#include "http/peer.h"
#include "http/router.h"

namespace freshet::http {

// HTTP/1.1 between peers and a Router. The library parses requests and writes replies.
class Protocol : private httplib::Server {
 public:
  Protocol();
  ~Protocol() override;

  // Call these two first. Bind() throws kConfig.
  void Bind(const Endpoint& address);
  void SetRouter(std::unique_ptr<Router> router) { router_ = std::move(router); }

  int listening_socket() const { return svr_sock_; }

  // Answers the peer's requests until the connection ends. For any number of threads.
  void Converse(Peer& peer);

 private:
  void Vet(const httplib::Request& request);
  void Send(Reply reply, httplib::Response& response);

  std::unique_ptr<Router> router_;
  std::atomic<size_t> followers_ = 0;
};

}  // namespace freshet::http
