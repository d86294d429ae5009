#include "pipeline/follower.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <span>
#include <utility>

#include "core/text.h"

namespace freshet {
namespace {

// A question is "follow", the depth, the epoch and sequence that the follower has, and then keys to
// reload. An answer is these; only the first three if the barrier failed.
enum FollowAnswer : uint8_t {
  kLeading,
  kBypassed,
  kSignature,
  kStamp,
  kTicket,
  kReadyFrom,
  kChanges,  // "all" if they are too many to list.
  kFollowAnswerWords,
};

constexpr size_t kFollowQuestionWords = 4;
constexpr std::chrono::milliseconds kFollowInterval{100};
constexpr std::chrono::seconds kFollowTimeout{2};
constexpr std::chrono::seconds kPlanReadInterval{1};

// Little-endian, as on every platform that Freshet runs on.
std::string PackNumbers(std::span<const uint64_t> numbers) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

std::vector<uint64_t> UnpackNumbers(const std::string& bytes) {
  std::vector<uint64_t> numbers(bytes.size() / sizeof(uint64_t));
  bytes.copy(reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(uint64_t));
  return numbers;
}

uint64_t NumberIn(const std::string& word) { return ParseNumber<uint64_t>(word).value_or(0); }

}  // namespace

Follower::Follower(const Config& config, Exchange& exchange, Sink& sink, uint64_t leader,
                   PlanReader read_plan)
    : config_(config),
      exchange_(exchange),
      sink_(sink),
      leader_(leader),
      read_plan_(std::move(read_plan)),
      plan_(exchange.freshness()->plan) {}

Follower::~Follower() {
  exchange_.Close(plan_);
  for (const SyncRequest& sync : syncs_) sync.done(false);
}

void Follower::Run() {
  exchange_.Open();
  const auto interval = std::min(kFollowInterval, config_.max_staleness / 4);
  while (!exchange_.stopping() && Round()) {
    exchange_.Report({.state = "standby"});
    exchange_.waker().Wait(interval);
  }
}

bool Follower::Round() {
  Requests requests = exchange_.Take();
  std::ranges::move(requests.syncs, std::back_inserter(syncs_));
  // Unasked, the leader's own last barrier would do, but its time is on the leader's clock.
  const bool log_only = !syncs_.empty() && std::ranges::all_of(syncs_, [](const SyncRequest& sync) {
    return sync.depth == SyncDepth::kLog;
  });
  std::vector<std::string> question{"follow", log_only ? "log" : "catalog", std::to_string(epoch_),
                                    std::to_string(sequence_)};
  question.insert(question.end(), requests.reloads.begin(), requests.reloads.end());
  for (const Fill& fill : requests.fills) {
    const View& view = fill.plan->views[fill.view];
    for (const Row row : fill.rows->rows) {
      if (view.Holds(row)) question.push_back(view.KeyFor(row));
    }
  }

  const Clock::time_point as_of = Clock::now();
  const auto answer = sink_.AskLeader(leader_, std::move(question), kFollowTimeout);
  if (!answer || answer->size() <= kSignature || (*answer)[kLeading] != "yes") {
    exchange_.Reload(std::move(requests.reloads));
    return false;
  }
  exchange_.SetBypassed((*answer)[kBypassed] == "yes");
  const bool fresh = Adopt(*answer, as_of);
  const std::shared_ptr<const Freshness> now = exchange_.freshness();
  const bool built = std::ranges::count(*now->ready_from, Freshness::kNotReady) == 0;
  std::erase_if(syncs_, [&](const SyncRequest& sync) {
    if (fresh && !built && sync.depth == SyncDepth::kRebuilt) return false;
    sync.done(fresh);
    return true;
  });
  return true;
}

bool Follower::Adopt(const std::vector<std::string>& answer, Clock::time_point as_of) {
  const bool passed = answer.size() >= kFollowAnswerWords;
  const Stamp stamp = passed ? Stamp::Parse(answer[kStamp]).value_or(Stamp()) : Stamp();
  AdoptPlan(answer[kSignature], passed ? stamp.epoch : epoch_);
  auto ready_from =
      std::make_shared<std::vector<uint64_t>>(UnpackNumbers(passed ? answer[kReadyFrom] : ""));
  if (!passed || plan_->signature != answer[kSignature] || ready_from->size() != plan_->size()) {
    exchange_.PublishNotReady(plan_);
    return false;
  }

  KeyVersions& versions = exchange_.mutable_versions();
  const uint64_t ticket = NumberIn(answer[kTicket]);
  if (answer[kChanges] == "all") {
    versions.SetAll(ticket);
  } else {
    const std::vector<uint64_t> changes = UnpackNumbers(answer[kChanges]);
    for (size_t i = 0; i + 1 < changes.size(); i += 2) {
      versions.Set(static_cast<KeyVersions::Slot>(changes[i] % KeyVersions::kSlots),
                   changes[i + 1]);
    }
  }
  epoch_ = stamp.epoch;
  sequence_ = ticket;
  exchange_.committed() = ticket;
  exchange_.Publish({plan_, std::move(ready_from), stamp, as_of});
  return true;
}

void Follower::AdoptPlan(const std::string& signature, uint64_t epoch) {
  if (plan_->signature != signature && Clock::now() >= next_plan_read_) {
    next_plan_read_ = Clock::now() + kPlanReadInterval;
    std::shared_ptr<const Plan> read = read_plan_();
    if (read->signature != plan_->signature) plan_ = std::move(read);
  }
  // Sequences of two epochs cannot be compared, and readers drop what they hold with the plan.
  if (epoch != epoch_ && plan_->signature == signature) plan_ = std::make_shared<Plan>(*plan_);
}

void AnswerFollower(Exchange& exchange, const std::vector<std::string>& question,
                    std::function<void(std::vector<std::string>)> reply) {
  if (question.size() < kFollowQuestionWords) return;
  const SyncDepth depth = question[1] == "log" ? SyncDepth::kLog : SyncDepth::kCatalog;
  const uint64_t epoch = NumberIn(question[2]);
  const uint64_t sequence = NumberIn(question[3]);
  const auto answer = [&exchange, epoch, sequence, reply = std::move(reply)](bool passed) {
    const std::shared_ptr<const Freshness> freshness = exchange.freshness();
    std::vector<std::string> words{exchange.leading() ? "yes" : "no",
                                   freshness->bypassed ? "yes" : "no", freshness->plan->signature};
    if (passed) {  // Then this is the pipeline's thread.
      const uint64_t ticket = exchange.ticket();
      const auto changes =
          epoch == freshness->stamp.epoch ? exchange.versions().Since(sequence) : std::nullopt;
      words.insert(words.end(),
                   {freshness->stamp.Serialize(), std::to_string(ticket),
                    PackNumbers(*freshness->ready_from), changes ? PackNumbers(*changes) : "all"});
    }
    reply(std::move(words));
  };
  if (!exchange.leading()) {
    answer(false);
    return;
  }
  exchange.Reload({question.begin() + kFollowQuestionWords, question.end()});
  exchange.Sync(depth, answer);
}

}  // namespace freshet
