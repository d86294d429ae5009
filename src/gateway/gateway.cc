#include "gateway/gateway.h"

#include <sched.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "gateway/aside/aside_handler.h"
#include "gateway/proxy/proxy.h"
#include "gateway/reads/read_handler.h"
#include "gateway/reads/read_services.h"
#include "gateway/writes/write_services.h"

namespace freshet::gateway {
namespace {

// Half the processors: the rest are for the pipeline and for SQL. Each loop has its own connections
// and its own share of the near cache, and a few can feed any one Redis.
size_t LoopCount() {
  cpu_set_t usable;
  if (sched_getaffinity(0, sizeof usable, &usable) != 0) return 1;
  return static_cast<size_t>(std::clamp(CPU_COUNT(&usable) / 2, 1, 8));
}

}  // namespace

struct Gateway::Parts {
  // Destroyed last, since the threads of the services below finish its requests.
  std::unique_ptr<Proxy> proxy;
  std::unique_ptr<ReadServices> reads;
  std::unique_ptr<WriteServices> writes;
  std::unique_ptr<aside::Services> aside = std::make_unique<aside::Services>();
  const size_t loops = LoopCount();
  std::once_flag started;

  // Without a listener, Redis is spared the proxy's connections until there is a client.
  Proxy& StartedProxy() {
    std::call_once(started, [this] {
      const Config& config = reads->config();
      const ProxyOptions options{
          .listener = config.gateway, .redis = config.redis, .threads = loops};
      proxy =
          std::make_unique<Proxy>(options, [this](Worker& worker) { return MakeHandlers(worker); });
    });
    return *proxy;
  }

  std::vector<std::unique_ptr<Handler>> MakeHandlers(Worker& worker) const {
    std::vector<std::unique_ptr<Handler>> handlers;
    handlers.push_back(std::make_unique<aside::AsideHandler>(worker, *reads, *aside));
    Overlay& overlay = writes->AddHandlers(worker, handlers);
    handlers.push_back(std::make_unique<ReadHandler>(worker, *reads, &overlay));
    return handlers;
  }
};

Gateway::Gateway(const Config& config, Source& source, Mirror& mirror)
    : parts_(std::make_unique<Parts>()) {
  parts_->reads = std::make_unique<ReadServices>(config, source, mirror, parts_->loops);
  parts_->writes = std::make_unique<WriteServices>(source, *parts_->reads);
  if (config.gateway) parts_->StartedProxy();
}

const Counters& Gateway::counters() const { return parts_->reads->counters(); }

Backlog::Progress Gateway::backlog() const { return parts_->writes->backlog().progress(); }

std::unique_ptr<redis::Connection> Gateway::Connect() {
  auto client =
      std::make_unique<redis::Connection>(parts_->StartedProxy().Connect(), "the gateway");
  client->LogIn(parts_->reads->config().redis);
  return client;
}

Gateway::~Gateway() {
  if (parts_->proxy) parts_->proxy->Stop();
}

}  // namespace freshet::gateway
