#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <thread>

#include "core/text.h"
#include "pipeline/follower.h"
#include "service/control.h"
#include "sinks/redis/names.h"

namespace freshet {
namespace {

constexpr std::chrono::milliseconds kLongPoll{20};
constexpr std::chrono::minutes kTicketLife{1};
constexpr size_t kMostTickets = 1000;
constexpr auto kVerbs = std::to_array<std::string_view>(
    {"status", "wait", "verify", "bypass", "pause", "backfill", "reload"});

enum QuestionWord : uint8_t { kVerb, kToken, kArgument, kSink };

std::optional<Error> RefusalOfBackfill(const Plan& plan, const BackfillRequest& request) {
  std::vector<std::string> names;
  for (const auto& table : plan.tables) {
    names.push_back(table->name);
    if (table->name != request.table) continue;
    if (std::max(request.lowest.size(), request.highest.size()) <= table->key.size())
      return std::nullopt;
    return Error(ErrorKind::kConfig,
                 fmt::format("the key of `{}` has {} column(s), and a bound has more", table->name,
                             table->key.size()),
                 "give --from and --to once for each of its leading columns");
  }
  if (names.empty()) return std::nullopt;
  return Error(ErrorKind::kConfig, fmt::format("`{}` is not a mirrored table", request.table),
               fmt::format("did you mean `{}`?", Nearest(request.table, names)));
}

std::optional<Error> RefusalOf(const Exchange& exchange, const redis::Words& question) {
  if (std::ranges::count(kVerbs, question[kVerb]) == 0) {
    return Error(ErrorKind::kConfig, "the running Freshet does not know this command",
                 "use the same version for both");
  }
  if (question[kVerb] != "backfill") return std::nullopt;
  return RefusalOfBackfill(*exchange.freshness()->plan, DecodeBackfill(question[kArgument]));
}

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

std::string LocalName(const Config& config) {
  return Pack({config.name, config.source.Address(), config.source.database});
}

ControlServer::ControlServer(const Deployment& deployment)
    : deployment_(deployment),
      local_(LocalName(deployment.config()), [this](const redis::Words& question) {
        Flow* const flow = FlowOf(question);
        return flow == nullptr ? redis::Words() : Handle(*flow, question);
      }) {
  const Flow* const in_redis = deployment.Find(SinkKind::kRedis);
  if (in_redis == nullptr) return;
  const redis::Names names(deployment.config());
  responder_.emplace(deployment.config().redis,
                     redis::Words{names.ControlChannel(), names.ProcessChannel(in_redis->id())},
                     names.ReplyPrefix(),
                     [this](const redis::Words& question, const redis::Responder::Reply& reply) {
                       HearRedis(question, reply);
                     });
}

Flow* ControlServer::FlowOf(const redis::Words& question) const {
  if (question.size() < kSink) return nullptr;
  const std::string_view sink =
      question.size() > kSink ? std::string_view(question[kSink]) : "redis";
  for (const auto& flow : deployment_.flows()) {
    if (NameOf(flow->config().sink) == sink) return flow.get();
  }
  return nullptr;
}

void ControlServer::HearRedis(const redis::Words& question, const redis::Responder::Reply& reply) {
  Exchange& in_redis = deployment_.Find(SinkKind::kRedis)->exchange();
  if (question[kVerb] == "follow") {
    AnswerFollower(in_redis, question, reply);
  } else if (question[kVerb] == "leading") {
    reply({in_redis.leading() ? "yes" : "no"});
  } else if (Flow* const flow = FlowOf(question)) {
    if (!flow->exchange().leading()) {
      // It has something to say only if there is no leader, so a leader gets to answer first.
      if (flow->exchange().status().state == "standby") return;
      std::this_thread::sleep_for(2 * kLongPoll);
    }
    reply(Handle(*flow, question));
  }
}

redis::Words ControlServer::Handle(Flow& flow, const redis::Words& question) {
  Exchange& exchange = flow.exchange();
  Answer answer{Answer::Outcome::kDone};
  const std::optional<Error> refusal = RefusalOf(exchange, question);
  if (!refusal && question[kVerb] != "status") answer = Follow(exchange, question);
  answer.status = exchange.status();
  answer.leading = exchange.leading();
  if (refusal) {
    answer.outcome = Answer::Outcome::kRefused;
    answer.status.error = refusal;
  }
  return answer.Encode();
}

Answer ControlServer::Follow(Exchange& exchange, const redis::Words& question) {
  const std::scoped_lock tickets_lock(mutex_);
  const std::string& token = question[kToken];
  const Clock::time_point now = Clock::now();
  std::erase_if(tickets_,
                [&](const auto& old) { return now - old.second->asked_at > kTicketLife; });
  if (!tickets_.contains(token)) {
    if (tickets_.size() >= kMostTickets) return {};
    tickets_[token] = Start(exchange, question[kVerb], question[kArgument]);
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

std::shared_ptr<ControlServer::Ticket> ControlServer::Start(Exchange& exchange,
                                                            const std::string& verb,
                                                            const std::string& argument) {
  auto ticket = std::make_shared<Ticket>();
  if (verb == "verify") {
    const auto report = [ticket](VerifyRequest::Event event, const VerifyReport& so_far) {
      const bool ended = event != VerifyRequest::Event::kProgress;
      ticket->Update(ended ? std::optional(event == VerifyRequest::Event::kDone) : std::nullopt,
                     so_far);
    };
    if (!exchange.Verify({argument == "repair", report})) ticket->Update(false, {});
  } else if (verb == "bypass" || verb == "pause") {
    const auto set = verb == "pause" ? &Exchange::SetPaused : &Exchange::SetBypassed;
    if (exchange.leading()) (exchange.*set)(argument == "on");
    ticket->Update(exchange.leading(), {});
  } else if (verb == "backfill" && !exchange.Backfill(DecodeBackfill(argument))) {
    ticket->Update(false, {});
  } else {
    if (verb == "reload") exchange.Reload(redis::DecodeWords(argument));
    exchange.Sync(SyncDepth::kRebuilt, [ticket](bool done) { ticket->Update(done, {}); });
  }
  return ticket;
}

}  // namespace freshet
