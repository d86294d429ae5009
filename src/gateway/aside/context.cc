#include "gateway/aside/context.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/log.h"
#include "redis/resp.h"

namespace freshet::gateway::aside {
namespace {

// Longer than for a table's keys, since the alternative is a load of unknown cost.
constexpr std::chrono::milliseconds kBarrierPatience{500};

std::vector<std::vector<const View*>> FindOverlaps(const Plan& plan) {
  std::vector<std::vector<const View*>> overlaps;
  for (const View& rule : plan.rules) {
    std::vector<const View*>& others = overlaps.emplace_back();
    for (const View& other : plan.rules) {
      if (&other != &rule && rule.pattern.Overlaps(other.pattern)) others.push_back(&other);
    }
  }
  return overlaps;
}

}  // namespace

Context::Context(Worker& worker, ReadServices& reads, Services& services)
    : finder_(worker, reads),
      services_(services),
      names_(reads.config().OwnPrefix(), [&worker] { return worker.nodes().cluster(); }),
      room_(worker, services, names_) {}

RuledKey Context::Classify(const Freshness& freshness, std::string_view key) {
  const Plan& plan = *freshness.plan;
  RuledKey ruled{.key = key, .rule = plan.FindRule(key)};
  if (ruled.rule != nullptr) {
    if (plan_ != freshness.plan) {
      plan_ = freshness.plan;
      overlaps_ = FindOverlaps(plan);
    }
    ruled.ready_from = 0;
    NoteRule(freshness, *ruled.rule, ruled);
    for (const View* other : overlaps_[ruled.rule->id - plan.views.size()]) {
      if (other->pattern.Match(key)) NoteRule(freshness, *other, ruled);
    }
  }
  if (plan.dormant_rules.size() > 0 && plan.dormant_rules.Find(key) != PatternIndex::kNone) {
    ruled.dormant = true;
    ruled.ready_from = Freshness::kNotReady;
    ruled.level = std::min(ruled.level, finder_.services().config().consistency);
  }
  return ruled;
}

void Context::NoteRule(const Freshness& freshness, const View& rule, RuledKey& key) const {
  const Consistency otherwise = finder_.services().config().consistency;
  key.ready_from = std::max(key.ready_from, (*freshness.ready_from)[rule.id]);
  key.level = std::min(key.level, rule.entry.consistency.value_or(otherwise));
}

bool Context::MayRead(const Freshness& freshness, const RuledKey& key, const Demand& demand) const {
  return !freshness.bypassed && worker().redis_reachable() &&
         (demand.level == Consistency::kEventual ||
          (key.ready() && freshness.as_of >= demand.as_of));
}

bool Context::Vouched(const Freshness& freshness, const RuledKey& key, const Demand& demand) {
  const Stamps& stamps = finder_.stamps();
  return demand.level == Consistency::kEventual ||
         (stamps.Vouch(freshness) && stamps.Sequence(freshness) >= key.ready_from);
}

void Context::AwaitFreshness(Demand& demand, Task done) {
  // A pipeline that is not even within the bound will not pass a barrier soon.
  if (demand.level != Consistency::kStrong || !worker().redis_reachable() ||
      finder_.freshness()->as_of < worker().now() - finder_.services().config().max_staleness) {
    done();
    return;
  }
  finder_.barriers().Await(SyncDepth::kCatalog, kBarrierPatience,
                           [&demand, done = std::move(done)](bool passed) {
                             // The loop's clock may have been read before the request was sent, and
                             // then an earlier barrier would seem to cover it.
                             if (!passed) demand.as_of = Clock::now();
                             done();
                           });
}

bool Context::MayGet(Request& request, std::string_view key) {
  if (get_.keys.empty()) {
    const StoredCommand described = worker().MakeCommand({"GET", ""});
    get_ = {.args = {"GET", ""}, .info = described->info, .keys = described->keys};
    if (get_.keys.empty()) return false;
  }
  get_.args[1] = key;
  return request.Permitted(get_);
}

void Context::Authorize(Worker& worker, Request& request, Access access, Scripts::Keys keys,
                        OnReply done) {
  struct Questions {
    std::vector<StoredCommand> commands;
    size_t answered = 0;
    std::string refusal;
    OnReply done;
  };
  const auto questions = std::make_shared<Questions>(Questions{.done = std::move(done)});
  for (const std::string_view key : keys) {
    questions->commands.push_back(access == Access::kGet ? worker.MakeCommand({"GET", key})
                                                         : worker.MakeCommand({"SET", key, ""}));
  }
  for (const StoredCommand& command : questions->commands) {
    request.Authorize(*command, [questions](std::string_view refusal) {
      if (questions->refusal.empty()) questions->refusal = refusal;
      if (++questions->answered == questions->commands.size()) questions->done(questions->refusal);
    });
  }
}

void Context::NoteMisses(Scripts::Keys keys, std::string_view reply) {
  resp::Cursor answers(reply);
  const bool counted = answers.Next().type == '*';
  for (const std::string_view key : keys) {
    const bool missed = answers.Next().text == "miss";
    const std::string_view count_id = answers.Next().text;
    if (!counted) services_.ledger().NoteUncounted(key, 1, worker().now());
    if (missed) services_.ledger().NoteCounted(key, count_id, worker().now());
  }
}

void Context::Complain(std::string_view error) {
  if (!IsError(error) || IsUnavailable(error) || std::exchange(complained_, true)) return;
  log::Warning(
      "Redis refuses the gateway's leases, so keys of `invalidate` rules are not cached: {}\n"
      "  fix: give Redis more memory if it is full; else allow Freshet's user +eval +time +get "
      "+set +del +exists +hget, on those keys and on freshet:*",
      Printable(resp::Cursor(error).Next().text));
}

}  // namespace freshet::gateway::aside
