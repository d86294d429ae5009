#include "pipeline/follower.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>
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
  kDefinitions,
  kBuilding,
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

// Equal for two views that give the same keys the same values.
uint64_t IdentityOf(const View& view) { return Hash(view.pattern.text() + view.definition); }

std::vector<uint64_t> IdentitiesOf(const Plan& plan) {
  std::vector<uint64_t> identities(plan.size());
  for (size_t id = 0; id < plan.size(); ++id) identities[id] = IdentityOf(plan.view(id));
  return identities;
}

// The leader may run another config. What it writes for a view that it lacks is of no use here.
std::vector<uint64_t> ReadyFrom(const Plan& plan, const std::vector<std::string>& answer) {
  std::vector<uint64_t> leaders = UnpackNumbers(answer[kReadyFrom]);
  if (plan.signature == answer[kSignature] && leaders.size() == plan.size()) return leaders;
  const std::vector<uint64_t> identities = UnpackNumbers(answer[kDefinitions]);
  std::map<uint64_t, uint64_t> by_identity;
  for (size_t i = 0; i < std::min(leaders.size(), identities.size()); ++i) {
    by_identity[identities[i]] = leaders[i];
  }
  std::vector<uint64_t> own = IdentitiesOf(plan);
  for (uint64_t& each : own) {
    const auto found = by_identity.find(each);
    each = found == by_identity.end() ? Freshness::kSuspect : found->second;
  }
  return own;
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
    return sync.depth <= SyncDepth::kLog;
  });
  std::vector<std::string> question{"follow", log_only ? "log" : "catalog", std::to_string(epoch_),
                                    std::to_string(sequence_)};
  question[1] += plan_->signature == leader_signature_ ? "" : " definitions";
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
  leader_signature_ = (*answer)[kSignature];
  exchange_.SetBypassed((*answer)[kBypassed] == "yes");
  const bool fresh = Adopt(*answer, as_of);
  const std::shared_ptr<const Freshness> now = exchange_.freshness();
  const bool built =
      !now->building && std::ranges::count(*now->ready_from, Freshness::kNotReady) == 0;
  std::erase_if(syncs_, [&](const SyncRequest& sync) {
    if (fresh && !built && sync.depth == SyncDepth::kRebuilt) return false;
    sync.done(fresh);
    return true;
  });
  return true;
}

bool Follower::Adopt(std::vector<std::string> answer, Clock::time_point as_of) {
  const bool passed = answer.size() > kChanges;
  answer.resize(kFollowAnswerWords);
  const Stamp stamp = Stamp::Parse(answer[kStamp]).value_or(Stamp());
  AdoptPlan(answer[kSignature], passed ? stamp.epoch : epoch_);
  if (!passed) {
    exchange_.PublishNotReady(
        plan_, plan_->signature == answer[kSignature] ? Freshness::kNotReady : Freshness::kSuspect);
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
  exchange_.Publish(
      {.plan = plan_,
       .ready_from = std::make_shared<std::vector<uint64_t>>(ReadyFrom(*plan_, answer)),
       .stamp = stamp,
       .as_of = as_of,
       .building = answer[kBuilding] == "yes"});
  return true;
}

void Follower::AdoptPlan(const std::string& signature, uint64_t epoch) {
  if (plan_->signature != signature && Clock::now() >= next_plan_read_) {
    next_plan_read_ = Clock::now() + kPlanReadInterval;
    std::shared_ptr<const Plan> read = read_plan_();
    if (read->signature != plan_->signature) plan_ = std::move(read);
  }
  // Sequences of two epochs cannot be compared, and readers drop what they hold with the plan.
  if (epoch != epoch_) plan_ = std::make_shared<Plan>(*plan_);
}

void AnswerFollower(Exchange& exchange, const std::vector<std::string>& question,
                    std::function<void(std::vector<std::string>)> reply) {
  if (question.size() < kFollowQuestionWords) return;
  const SyncDepth depth = question[1].starts_with("log") ? SyncDepth::kLog : SyncDepth::kCatalog;
  const bool definitions = question[1].ends_with(" definitions");
  const uint64_t epoch = NumberIn(question[2]);
  const uint64_t sequence = NumberIn(question[3]);
  const auto answer = [&exchange, epoch, sequence, definitions,
                       reply = std::move(reply)](bool passed) {
    const std::shared_ptr<const Freshness> freshness = exchange.freshness();
    std::vector<std::string> words{exchange.leading() ? "yes" : "no",
                                   freshness->bypassed ? "yes" : "no", freshness->plan->signature};
    if (passed) {  // Then this is the pipeline's thread.
      const uint64_t ticket = exchange.ticket();
      const auto changes =
          epoch == freshness->stamp.epoch ? exchange.versions().Since(sequence) : std::nullopt;
      words.insert(words.end(),
                   {freshness->stamp.Serialize(), std::to_string(ticket),
                    PackNumbers(*freshness->ready_from), changes ? PackNumbers(*changes) : "all",
                    definitions ? PackNumbers(IdentitiesOf(*freshness->plan)) : "",
                    freshness->building ? "yes" : "no"});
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
