#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "config/config.h"
#include "redis/bus.h"
#include "service/control_message.h"
#include "service/deployment.h"
#include "service/local_bus.h"

// How commands reach the process that leads a pipeline, with no address but those in the config:
// through Redis, wherever it runs, and for the other sinks first on this machine.
//
// A question is [verb, token, argument, sink]. The first with a token starts the work, and the
// asker repeats it until the answer is no longer pending. So work that is lost with a session, or
// with a process, is started again. The verbs, with their arguments:
//   status, wait;  verify ["repair"];  bypass on|off;  pause on|off;
//   backfill <EncodeBackfill()>;  reload <redis::EncodeWords(keys)>, which writes those keys anew.
namespace freshet {

class ControlServer {
 public:
  explicit ControlServer(const Deployment& deployment);

 private:
  struct Ticket;

  void HearRedis(const redis::Words& question, const redis::Responder::Reply& reply);
  Flow* FlowOf(const redis::Words& question) const;
  redis::Words Handle(Flow& flow, const redis::Words& question);
  Answer Follow(Exchange& exchange, const redis::Words& question);
  static std::shared_ptr<Ticket> Start(Exchange& exchange, const std::string& verb,
                                       const std::string& argument);

  const Deployment& deployment_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Ticket>> tickets_;
  LocalResponder local_;
  std::optional<redis::Responder> responder_;
};

// Asks about one sink. `config` must outlive it.
class ControlClient {
 public:
  explicit ControlClient(const Config& config, SinkKind sink = SinkKind::kRedis);

  // Nothing if no process answers. For Redis's pipeline, throws if Redis cannot be reached.
  std::optional<PipelineStatus> AskStatus();

  // Asks until the work is done. `waiting` hears each other answer, or the lack of one as a
  // `stopped` status with an error, and may throw to give up. A refusal is thrown.
  Answer Await(const std::string& verb, const std::string& argument,
               const std::function<void(const Answer&)>& waiting);

  // Why the last question had no answer.
  Error NotRunning() const;
  // Whether it may be running all the same, as a user whom this one cannot ask.
  bool met_stranger() const { return local_.stranger().has_value(); }

 private:
  std::optional<Answer> Ask(const std::string& verb, const std::string& token = "",
                            const std::string& argument = "");
  std::optional<Answer> AskThroughRedis(const redis::Words& question);

  const Config& config_;
  SinkKind sink_;
  LocalAsker local_;
  std::optional<redis::Asker> asker_;
  std::chrono::milliseconds timeout_{};
};

// For work with no deadline: it may take as long as it needs, but not wait on a broken pipeline.
class Patience {
 public:
  // Throws the pipeline's error once it has been unhealthy for some seconds.
  void Note(const PipelineStatus& status);

 private:
  Clock::time_point healthy_at_ = Clock::now();
};

// What processes on one machine know each other by.
std::string LocalName(const Config& config);

}  // namespace freshet
