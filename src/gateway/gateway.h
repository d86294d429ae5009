#pragma once

#include <memory>

#include "config/config.h"
#include "core/source.h"
#include "gateway/proxy/key_read.h"
#include "gateway/reads/counters.h"
#include "gateway/writes/backlog.h"
#include "pipeline/mirror.h"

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
  // Needs no listener. Without one, the first call starts the loops, which waits up to a second for
  // Redis and may throw kConfig. Any other returns at once.
  void Read(KeyRead read);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace freshet::gateway
