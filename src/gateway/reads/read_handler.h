#pragma once

#include <string>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/reads/finder.h"
#include "gateway/reads/overlay.h"
#include "gateway/reads/read.h"
#include "gateway/reads/read_services.h"
#include "gateway/reads/upkeep.h"

namespace freshet::gateway {

// Takes every command on a mapped key that no handler before it has taken, so it comes last: reads
// load their rows, DEL and EXPIRE act on the cache, and writes are refused.
class ReadHandler final : public Handler {
 public:
  // `overlay` may be null.
  ReadHandler(Worker& worker, ReadServices& services, Overlay* overlay);

  std::vector<OwnCommand> Commands() override;
  bool Concerns(const Command& command) override;
  bool Take(Request& request) override;
  void Foresee(std::span<const Command> commands) override { finder_.PrefetchNear(commands); }
  void EndTurn() override;

 private:
  // Sets `targets_` to the command's keys. False if none is mapped.
  bool Classify(const Freshness& freshness, const Command& command);
  void TakeRead(Request& request, const Answer& answer, const FreshnessPtr& freshness);
  bool ForwardSetRead(Request& request, const FreshnessPtr& freshness);
  bool AnswerFromNearCache(Request& request, const Freshness& freshness);
  void Stage(Request& request, Lane lane);
  void SetConsistency(Request& request);
  void Sync(Request& request);

  Overlay* overlay_;
  Finder finder_;
  Upkeep upkeep_;
  Reads reads_;
  std::vector<Target> targets_;
  std::string reply_;
};

}  // namespace freshet::gateway
