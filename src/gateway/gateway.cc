#include "gateway/gateway.h"

#include <mutex>
#include <utility>
#include <vector>

#include "gateway/aside/aside_handler.h"
#include "gateway/proxy/event_loop.h"
#include "gateway/proxy/proxy.h"
#include "gateway/reads/read_handler.h"
#include "gateway/reads/read_services.h"
#include "gateway/writes/write_services.h"

namespace freshet::gateway {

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

void Gateway::Read(KeyRead read) { parts_->StartedProxy().Read(std::move(read)); }

Gateway::~Gateway() {
  if (parts_->proxy) parts_->proxy->Stop();
}

}  // namespace freshet::gateway
