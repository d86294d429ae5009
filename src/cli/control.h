#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "cli/control_message.h"
#include "config/config.h"
#include "pipeline/pipeline.h"
#include "redis/bus.h"

// How commands reach the process that leads, wherever it runs: through Redis, so that they need no
// address but those in the config.
//
// A question is [verb, token, argument]. The first with a token starts the work, and the asker
// repeats it until the answer is no longer pending. So work that is lost with a session, or with a
// process, is started again.
namespace freshet::cli {

class ControlServer {
 public:
  ControlServer(const Config& config, Pipeline& pipeline);

 private:
  struct Ticket;

  std::optional<redis::Words> Handle(const redis::Words& question);
  Answer Follow(const std::string& verb, const std::string& token, const std::string& argument);
  std::optional<Error> Refusal(const std::string& verb, const std::string& argument) const;
  std::shared_ptr<Ticket> Start(const std::string& verb, const std::string& argument);

  Exchange& exchange_;
  std::map<std::string, std::shared_ptr<Ticket>> tickets_;
  redis::Responder responder_;
};

class ControlClient {
 public:
  explicit ControlClient(const Config& config) : config_(config) {}

  // Nothing if no process answers. Throws if Redis cannot be reached.
  std::optional<PipelineStatus> AskStatus();

  // Asks until the work is done. `waiting` hears each other answer, or the lack of one as a
  // `stopped` status with an error, and may throw to give up. A refusal is thrown.
  Answer Await(const std::string& verb, const std::string& argument,
               const std::function<void(const Answer&)>& waiting);

  Error NotRunning() const;

 private:
  std::optional<Answer> Ask(const std::string& verb, const std::string& token = "",
                            const std::string& argument = "");

  const Config& config_;
  std::optional<redis::Asker> asker_;
};

// For work with no deadline: it may take as long as it needs, but not wait on a broken pipeline.
class Patience {
 public:
  // Throws the pipeline's error once it has been unhealthy for some seconds.
  void Note(const PipelineStatus& status);

 private:
  Clock::time_point healthy_at_ = Clock::now();
};

}  // namespace freshet::cli
