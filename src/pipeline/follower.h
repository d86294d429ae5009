#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "pipeline/exchange.h"
#include "sinks/sink.h"

// A process that stands by still serves a gateway, so its Exchange must say what the leader's does.
// It asks the leader for each barrier, and some times a second unasked. The answer carries the
// keys' versions that have moved since the last one, so its caches keep the same promise.
namespace freshet {

class Follower {
 public:
  using PlanReader = std::function<std::shared_ptr<const Plan>()>;

  Follower(const Config& config, Exchange& exchange, Sink& sink, uint64_t leader,
           PlanReader read_plan);
  ~Follower();
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;

  // Returns when asked to stop, or when the leader does not answer or no longer leads.
  void Run();

 private:
  bool Round();
  bool Adopt(std::vector<std::string> answer, Clock::time_point as_of);
  void AdoptPlan(const std::string& signature, uint64_t epoch);

  const Config& config_;
  Exchange& exchange_;
  Sink& sink_;
  uint64_t leader_;
  PlanReader read_plan_;
  std::shared_ptr<const Plan> plan_;
  std::string leader_signature_;
  uint64_t epoch_ = 0;
  uint64_t sequence_ = 0;
  Clock::time_point next_plan_read_;
  std::vector<SyncRequest> syncs_;
};

// The leader's side. `question` is what Follower asked, and `reply` is called once, on any thread.
void AnswerFollower(Exchange& exchange, const std::vector<std::string>& question,
                    std::function<void(std::vector<std::string>)> reply);

}  // namespace freshet
