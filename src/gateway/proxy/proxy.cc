#include "gateway/proxy/proxy.h"

#include <utility>

#include "gateway/proxy/shard.h"

namespace freshet::gateway {

Proxy::Proxy(const ProxyOptions& options, const HandlerFactory& make_handlers) {
  if (options.listener) listener_.emplace(*options.listener, "gateway");
  server_ = std::make_unique<RedisServer>(options.redis);
  for (size_t i = 0; i < options.threads; ++i) {
    shards_.push_back(std::make_unique<Shard>(*server_, make_handlers));
  }
  if (!listener_) return;
  listener_->Start([this, id = uint64_t{0}](int fd, const Tls* tls) mutable {
    ++id;
    shards_[id % shards_.size()]->Adopt(fd, id, tls);
  });
}

Proxy::~Proxy() { Stop(); }

void Proxy::Stop() {
  if (listener_) listener_->Stop();
  for (const auto& shard : shards_) shard->Stop();
}

void Proxy::Read(KeyRead read) {
  // A thread keeps to one loop, so that its reads travel together.
  thread_local const size_t caller = callers_++;
  shards_[caller % shards_.size()]->Read(std::move(read));
}

}  // namespace freshet::gateway
