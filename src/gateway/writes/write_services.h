#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/reads/read_services.h"
#include "gateway/writes/queue_overlay.h"
#include "gateway/writes/write_behind.h"
#include "gateway/writes/write_through.h"

namespace freshet::gateway {

// What the writes of all loops share. Destroy it after the loops have stopped.
class WriteServices {
 public:
  // Throws kConfig if an entry writes behind, and Redis answers that it may lose the queue.
  WriteServices(Source& source, ReadServices& reads);

  // Appends one loop's handlers, and returns the overlay for its reads.
  Overlay& AddHandlers(Worker& worker, std::vector<std::unique_ptr<Handler>>& handlers);

  const Backlog& backlog() const { return behind_.backlog(); }

 private:
  ReadServices& reads_;
  WriteBehind behind_;
  std::optional<WriteThrough> through_;  // Only if an entry has `write`.
  std::vector<std::unique_ptr<QueueOverlay>> overlays_;
};

}  // namespace freshet::gateway
