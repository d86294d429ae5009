#pragma once

#include <memory>

#include "config/config.h"
#include "core/source.h"
#include "gateway/reads/counters.h"
#include "gateway/writes/backlog.h"
#include "pipeline/mirror.h"
#include "redis/connection.h"

namespace freshet::gateway {

// The server that Redis clients connect to. See docs/gateway.md.
class Gateway {
 public:
  // Keeps the `query:` keys and, unless `config.gateway` is off, listens there, all on threads of
  // its own. Throws kConfig if the address is taken. Neither Redis nor the database need be up.
  // The arguments must outlive it.
  Gateway(const Config& config, Source& source, Mirror& mirror);
  // Closes every connection, and joins its threads.
  ~Gateway();
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;

  // These three are for any thread.
  const Counters& counters() const;
  Backlog::Progress backlog() const;
  // A client inside this process, logged in as `config.redis` says. It needs no listener.
  std::unique_ptr<redis::Connection> Connect();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace freshet::gateway
