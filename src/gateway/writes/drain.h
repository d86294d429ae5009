#pragma once

#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/writes/queue_overlay.h"
#include "gateway/writes/write_behind.h"

namespace freshet::gateway {

// The commands that wait for the write-behind queue: FRESHET.FLUSH, and those that would erase it.
class DrainHandler final : public Handler {
 public:
  DrainHandler(Worker& worker, ReadServices& services, WriteBehind& behind, QueueOverlay& overlay);

  std::vector<OwnCommand> Commands() override;
  bool Concerns(const Command& command) override;
  bool Take(Request& request) override;

 private:
  void Erase(Request& request);
  void Flush(Request& request);
  void Report(Request& request, const std::vector<Rejection>& rejections);

  Worker& worker_;
  ReadServices& services_;
  WriteBehind& behind_;
  QueueOverlay& overlay_;
  const int db_;
};

}  // namespace freshet::gateway
