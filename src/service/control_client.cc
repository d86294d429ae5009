#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "core/text.h"
#include "service/control.h"
#include "sinks/redis/names.h"

namespace freshet {
namespace {

constexpr std::chrono::milliseconds kAnswerTimeout{2000};
constexpr std::chrono::milliseconds kListenDelay{200};
constexpr std::chrono::milliseconds kAskInterval{20};
constexpr std::chrono::seconds kPatience{5};

// Whoever owns these already decides what a command does or reads. A relative `data_dir` may be
// anybody's, in a working directory such as /tmp.
std::vector<uid_t> ServiceUsers(const Config& config) {
  std::vector<uid_t> users;
  for (const std::string& path :
       {config.path, config.data_dir.starts_with('/') ? config.data_dir : std::string()}) {
    struct stat facts{};
    if (stat(path.c_str(), &facts) == 0) users.push_back(facts.st_uid);
  }
  return users;
}

}  // namespace

ControlClient::ControlClient(const Config& config, SinkKind sink)
    : config_(config), sink_(sink), local_(LocalName(config), ServiceUsers(config)) {}

std::optional<Answer> ControlClient::AskThroughRedis(const redis::Words& question) {
  const redis::Names names(config_);
  try {
    if (!asker_) asker_.emplace(config_.redis, names.ReplyPrefix());
    const auto words = asker_->Ask(names.ControlChannel(), question, timeout_);
    if (!words) timeout_ = std::min(2 * timeout_, kAnswerTimeout);
    const std::optional<Answer> answer = words ? Answer::Decode(*words) : std::nullopt;
    return answer && answer->status.sink == NameOf(sink_) ? answer : std::nullopt;
  } catch (const Error&) {
    asker_.reset();
    if (sink_ == SinkKind::kRedis) throw;
    return std::nullopt;
  }
}

std::optional<Answer> ControlClient::Ask(const std::string& verb, const std::string& token,
                                         const std::string& argument) {
  const redis::Words question{verb, token, argument, std::string(NameOf(sink_))};
  if (sink_ == SinkKind::kRedis) return AskThroughRedis(question);
  std::optional<Answer> best;
  local_.Ask(question, [&](const redis::Words& words) {
    if (std::optional<Answer> answer = Answer::Decode(words)) best = std::move(answer);
    return best && best->leading;
  });
  if (!config_.has_redis() || (best && best->status.state != "standby")) return best;
  const std::optional<Answer> remote = AskThroughRedis(question);
  return remote ? remote : best;
}

std::optional<PipelineStatus> ControlClient::AskStatus() {
  timeout_ = kAnswerTimeout;
  // A process takes a moment to listen again after Redis has restarted.
  for (const auto deadline = Clock::now() + kListenDelay; Clock::now() < deadline;) {
    if (const std::optional<Answer> answer = Ask("status")) return answer->status;
    std::this_thread::sleep_for(kAskInterval);
  }
  return std::nullopt;
}

Error ControlClient::NotRunning() const {
  if (const std::optional<uid_t> user = local_.stranger()) {
    return {ErrorKind::kUnavailable,
            fmt::format("a process of another user, with the id {}, listens for `{}` on this "
                        "machine",
                        *user, config_.name),
            "run this as that user, or as root once that user owns the config file or an absolute "
            "`data_dir`"};
  }
  const std::string through_redis = "through Redis at " + config_.redis.Address();
  if (sink_ == SinkKind::kRedis) {
    return {ErrorKind::kUnavailable,
            fmt::format("no Freshet named `{}` answers {}", config_.name, through_redis),
            "start `freshet run` with the same config"};
  }
  return {ErrorKind::kUnavailable,
          fmt::format("no Freshet named `{}` answers for {} on this machine{}", config_.name,
                      NameOf(sink_), config_.has_redis() ? " or " + through_redis : ""),
          "start `freshet run` with the same config"};
}

Answer ControlClient::Await(const std::string& verb, const std::string& argument,
                            const std::function<void(const Answer&)>& waiting) {
  const std::string token = RandomToken();
  // Nobody answers during a handover, so the question is soon put again.
  timeout_ = kAnswerTimeout / 8;
  for (;;) {
    Answer answer{.status = {.state = "stopped"}};
    try {
      if (std::optional<Answer> heard = Ask(verb, token, argument)) {
        answer = std::move(*heard);
      } else {
        answer.status.error = NotRunning();
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      answer.status.error = error;
    }
    if (answer.outcome == Answer::Outcome::kDone) return answer;
    if (answer.outcome == Answer::Outcome::kRefused && answer.status.error) {
      throw Error(ErrorKind::kConfig, answer.status.error->cause(), answer.status.error->cure());
    }
    if (answer.status.state == "standby") {
      answer.status.error.emplace(
          ErrorKind::kUnavailable,
          fmt::format("a process on another machine leads {}", NameOf(sink_)),
          "run this command there");
    } else if (answer.status.state == "paused") {
      answer.status.error.emplace(ErrorKind::kUnavailable,
                                  fmt::format("{} is paused", NameOf(sink_)),
                                  "run `freshet resume`");
    }
    waiting(answer);
    std::this_thread::sleep_for(kAskInterval);
  }
}

void Patience::Note(const PipelineStatus& status) {
  if (!status.error) healthy_at_ = Clock::now();
  if (status.error && Clock::now() - healthy_at_ > kPatience) throw Error(*status.error);
}

}  // namespace freshet
