#include "cli/control.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/text.h"
#include "pipeline/follower.h"
#include "sinks/redis/names.h"

namespace freshet::cli {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kAnswerTimeout{2000};
constexpr milliseconds kLongPoll{20};
constexpr milliseconds kListenDelay{200};
constexpr milliseconds kAskInterval{20};
constexpr std::chrono::minutes kTicketLife{1};
constexpr std::chrono::seconds kPatience{5};
constexpr size_t kMostTickets = 1000;

}  // namespace

struct ControlServer::Ticket {
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<bool> succeeded;
  VerifyReport report;
  Clock::time_point asked_at;

  void Update(std::optional<bool> result, const VerifyReport& so_far) {
    const std::scoped_lock lock(mutex);
    succeeded = result;
    report = so_far;
    changed.notify_all();
  }
};

ControlServer::ControlServer(const Config& config, Pipeline& pipeline)
    : exchange_(pipeline.exchange()),
      responder_(config.redis,
                 {redis::Names(config).ControlChannel(),
                  redis::Names(config).ProcessChannel(pipeline.id())},
                 redis::Names(config).ReplyPrefix(),
                 [this](const redis::Words& question, const redis::Responder::Reply& reply) {
                   if (question[0] == "follow") {
                     AnswerFollower(exchange_, question, reply);
                   } else if (const auto answer = Handle(question)) {
                     reply(*answer);
                   }
                 }) {}

std::optional<redis::Words> ControlServer::Handle(const redis::Words& question) {
  if (question[0] == "leading") return redis::Words{exchange_.leading() ? "yes" : "no"};
  if (question.size() < 3) return std::nullopt;
  if (!exchange_.leading()) {
    // It has something to say only if there is no leader, so a leader gets to answer first.
    if (exchange_.status().state == "standby") return std::nullopt;
    std::this_thread::sleep_for(2 * kLongPoll);
  }
  Answer answer{Answer::Outcome::kDone};
  const std::optional<Error> refusal = Refusal(question[0], question[2]);
  if (!refusal && question[0] != "status") answer = Follow(question[0], question[1], question[2]);
  answer.status = exchange_.status();
  if (refusal) {
    answer.outcome = Answer::Outcome::kRefused;
    answer.status.error = refusal;
  }
  return answer.Encode();
}

std::optional<Error> ControlServer::Refusal(const std::string& verb,
                                            const std::string& argument) const {
  if (verb == "status" || verb == "wait" || verb == "verify" || verb == "bypass")
    return std::nullopt;
  if (verb != "backfill") {
    return Error(ErrorKind::kConfig, "the running Freshet does not know this command",
                 "use the same version for both");
  }
  const std::shared_ptr<const Plan> plan = exchange_.freshness()->plan;
  std::vector<std::string> names;
  for (const auto& table : plan->tables) names.push_back(table->name);
  if (names.empty() || std::ranges::count(names, argument) > 0) return std::nullopt;
  return Error(ErrorKind::kConfig, fmt::format("`{}` is not a mirrored table", argument),
               fmt::format("did you mean `{}`?", Nearest(argument, names)));
}

Answer ControlServer::Follow(const std::string& verb, const std::string& token,
                             const std::string& argument) {
  const Clock::time_point now = Clock::now();
  std::erase_if(tickets_,
                [&](const auto& old) { return now - old.second->asked_at > kTicketLife; });
  if (!tickets_.contains(token)) {
    if (tickets_.size() >= kMostTickets) return {};
    tickets_[token] = Start(verb, argument);
  }
  const std::shared_ptr<Ticket> ticket = tickets_[token];
  ticket->asked_at = now;
  std::unique_lock lock(ticket->mutex);
  // With many asking, each would hold up the rest.
  ticket->changed.wait_for(lock, kLongPoll / tickets_.size(),
                           [&] { return ticket->succeeded.has_value(); });
  if (ticket->succeeded.has_value()) tickets_.erase(token);
  return {ticket->succeeded == true ? Answer::Outcome::kDone : Answer::Outcome::kPending,
          {},
          ticket->report};
}

std::shared_ptr<ControlServer::Ticket> ControlServer::Start(const std::string& verb,
                                                            const std::string& argument) {
  auto ticket = std::make_shared<Ticket>();
  if (verb == "verify") {
    const auto report = [ticket](VerifyRequest::Event event, const VerifyReport& so_far) {
      const bool ended = event != VerifyRequest::Event::kProgress;
      ticket->Update(ended ? std::optional(event == VerifyRequest::Event::kDone) : std::nullopt,
                     so_far);
    };
    if (!exchange_.Verify({argument == "repair", report})) ticket->Update(false, {});
  } else if (verb == "bypass") {
    if (exchange_.leading()) exchange_.SetBypassed(argument == "on");
    ticket->Update(exchange_.leading(), {});
  } else if (verb == "backfill" && !exchange_.Backfill(argument)) {
    ticket->Update(false, {});
  } else {
    exchange_.Sync(SyncDepth::kRebuilt, [ticket](bool done) { ticket->Update(done, {}); });
  }
  return ticket;
}

std::optional<Answer> ControlClient::Ask(const std::string& verb, const std::string& token,
                                         const std::string& argument) {
  const redis::Names names(config_);
  try {
    if (!asker_) asker_.emplace(config_.redis, names.ReplyPrefix());
    const auto words = asker_->Ask(names.ControlChannel(), {verb, token, argument}, kAnswerTimeout);
    return words ? Answer::Decode(*words) : std::nullopt;
  } catch (const Error&) {
    asker_.reset();
    throw;
  }
}

std::optional<PipelineStatus> ControlClient::AskStatus() {
  // A process takes a moment to listen again after Redis has restarted.
  for (const auto deadline = Clock::now() + kListenDelay; Clock::now() < deadline;) {
    if (const std::optional<Answer> answer = Ask("status")) return answer->status;
    std::this_thread::sleep_for(kAskInterval);
  }
  return std::nullopt;
}

Error ControlClient::NotRunning() const {
  return {ErrorKind::kUnavailable,
          fmt::format("no Freshet named `{}` answers through Redis at {}", config_.name,
                      config_.redis.Address()),
          "start `freshet run` with the same config"};
}

Answer ControlClient::Await(const std::string& verb, const std::string& argument,
                            const std::function<void(const Answer&)>& waiting) {
  const std::string token = RandomToken();
  for (;;) {
    Answer answer{.status = {.state = "stopped", .error = NotRunning()}};
    try {
      answer = Ask(verb, token, argument).value_or(answer);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      answer.status.error = error;
    }
    if (answer.outcome == Answer::Outcome::kDone) return answer;
    if (answer.outcome == Answer::Outcome::kRefused && answer.status.error) {
      throw Error(ErrorKind::kConfig, answer.status.error->cause(), answer.status.error->cure());
    }
    waiting(answer);
    std::this_thread::sleep_for(kAskInterval);
  }
}

void Patience::Note(const PipelineStatus& status) {
  if (!status.error) healthy_at_ = Clock::now();
  if (status.error && Clock::now() - healthy_at_ > kPatience) throw Error(*status.error);
}

}  // namespace freshet::cli
