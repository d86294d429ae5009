#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/endpoint.h"
#include "gateway/proxy/handler.h"
#include "gateway/proxy/key_read.h"
#include "gateway/proxy/listener.h"

namespace freshet::gateway {

class Shard;
struct RedisServer;

struct ProxyOptions {
  std::optional<Endpoint> listener;  // Without one, only Read() brings work.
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

  // For any thread.
  void Read(KeyRead read);

  // Stops the loops. Requests and handlers stay valid until the proxy is destroyed, so threads
  // that work for handlers are to be joined in between.
  void Stop();

 private:
  std::optional<Listener> listener_;
  std::unique_ptr<RedisServer> server_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::atomic<size_t> callers_ = 0;
};

}  // namespace freshet::gateway
