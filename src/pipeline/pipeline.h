#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "config/config.h"
#include "core/source.h"
#include "pipeline/election.h"
#include "pipeline/flow.h"

namespace freshet {

struct Footing;

// One source and one sink, on a thread of their own from construction to destruction. It runs one
// Session after another, and decides what each failure means. While another process with the same
// name leads, it stands by.
class Pipeline final : public Flow {
 public:
  // `source` must outlive it.
  Pipeline(Config config, Source& source, SinkOpener open_sink, Refusal refused);
  ~Pipeline() override;
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  void Start() override;

  const Config& config() const override { return config_; }
  uint64_t id() const override { return id_; }
  Exchange& exchange() override { return exchange_; }

 private:
  void Run();
  void RunSession();
  bool Elected();
  bool StandBy(Sink& sink, const Checkpoint& stored);
  std::shared_ptr<const Plan> ReadStandbyPlan();
  void BecomeStandby();
  void LearnDormantKeys(const Checkpoint& stored);
  void Prepare(Footing& footing);
  void Announce(const Plan& plan);
  bool Recover(const Error& error);
  bool IsNews(const std::string& text);

  const Config config_;
  Source& source_;
  SinkOpener open_sink_;
  Refusal refused_;
  uint64_t id_;
  Exchange exchange_;

  Election election_{source_, exchange_};

  Clock::time_point next_verify_ = Clock::now() + config_.verify_every;
  bool started_ = false;
  bool log_lost_ = false;
  Clock::duration session_lasted_{};  // If one has just failed.
  std::set<std::string> owned_;       // Patterns, remembered in case the sink loses the checkpoint.
  std::set<std::string> announced_;
  std::set<std::string> logged_;  // Since it last ran well.
  std::thread thread_;
};

}  // namespace freshet
