#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "core/endpoint.h"
#include "core/waker.h"
#include "gateway/proxy/handler.h"

namespace freshet::gateway {

class Shard;
struct RedisServer;

struct ProxyOptions {
  std::optional<Endpoint> listener;  // Without one, only Connect() brings clients.
  Endpoint redis;
  size_t threads = 1;
};

// A Redis proxy that lets handlers take commands over.
class Proxy {
 public:
  // Listens and serves. Throws kConfig if it cannot have the address or use a TLS file.
  // Redis need not be up.
  Proxy(const ProxyOptions& options, const HandlerFactory& make_handlers);
  ~Proxy();
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  // A socket whose other end is a new client. For any thread; throws kUnavailable.
  int Connect();

  // Stops the loops. Requests and handlers stay valid until the proxy is destroyed, so threads
  // that work for handlers are to be joined in between.
  void Stop();

 private:
  struct Listener {
    int fd = -1;
    ~Listener();
  };

  void Listen(const Host& host);
  void Hand(int fd, const Tls* tls);
  void Accept();

  Tls tls_;
  std::atomic<uint64_t> clients_ = 0;
  Listener listener_;
  std::unique_ptr<RedisServer> server_;
  std::vector<std::unique_ptr<Shard>> shards_;
  Waker stop_;
  std::thread acceptor_;
};

}  // namespace freshet::gateway
