#include "gateway/reads/read_handler.h"

#include <algorithm>
#include <memory>

#include "core/text.h"
#include "gateway/proxy/key_read.h"
#include "gateway/reads/staging.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

constexpr uint32_t kSyncTimeoutMs = 30'000;

}  // namespace

ReadHandler::ReadHandler(Worker& worker, ReadServices& services, Overlay* overlay)
    : overlay_(overlay),
      finder_(worker, services),
      upkeep_(finder_),
      reads_(finder_, upkeep_, overlay) {}

std::vector<OwnCommand> ReadHandler::Commands() {
  return {
      {"freshet.consistency", -1, [this](Request& request) { SetConsistency(request); }},
      {"freshet.sync", -1, [this](Request& request) { Sync(request); }},
  };
}

bool ReadHandler::Concerns(const Command& command) {
  return command.info->whole_database || Classify(*finder_.freshness(), command);
}

bool ReadHandler::Classify(const Freshness& freshness, const Command& command) {
  targets_.clear();
  if (!finder_.InMappedDatabase(command)) return false;
  bool any = false;
  for (const KeyArg& key : command.keys) {
    any |= targets_.emplace_back(finder_.Classify(freshness, command.args[key.index])).mapped();
  }
  return any;
}

bool ReadHandler::Take(Request& request) {
  const Command& command = request.command();
  if (command.keys.empty()) {
    Stage(request, Lane::kAlone);
    return true;
  }
  const FreshnessPtr& freshness = finder_.freshness();
  if (finder_.has_near_cache() && AnswerFromNearCache(request, *freshness)) return true;
  if (!Classify(*freshness, command)) return false;
  if (ForwardSetRead(request, freshness)) return true;
  const Answer* answer = FindAnswer(command);
  const bool dormant = std::ranges::any_of(targets_, &Target::dormant);
  if (answer != nullptr && !dormant && std::ranges::none_of(targets_, &Target::too_long) &&
      std::ranges::none_of(targets_, &Target::is_set) &&
      (answer->name == "mget" || std::ranges::all_of(targets_, &Target::mapped))) {
    TakeRead(request, *answer, freshness);
  } else {
    // A DEL that needs no eviction note goes to Redis at once, and so keeps its place among the
    // client's other commands.
    const bool at_once = !dormant && UseOf(command, command.keys[0]) == Use::kDelete &&
                         std::ranges::none_of(targets_, [](const Target& target) {
                           return target.view != nullptr && target.view->complete();
                         });
    Stage(request, at_once ? Lane::kPassing : Lane::kAlone);
  }
  return true;
}

void ReadHandler::TakeRead(Request& request, const Answer& answer, const FreshnessPtr& freshness) {
  const Session& session = request.session();
  Consistency level = Consistency::kEventual;
  for (const Target& target : targets_) level = std::min(level, finder_.LevelOf(session, target));
  const Demand demand = finder_.DemandFor(level);
  const bool overlaid = reads_.Overlaid(targets_, level);

  Lane lane = Lane::kPassing;
  if (level == Consistency::kStrong) {
    lane = Lane::kStrongReads;
  } else if (overlaid && (session.tracking || !std::ranges::all_of(targets_, &Target::mapped))) {
    // It will go to Redis as the client, but not at once.
    lane = Lane::kAlone;
  }
  if (!request.Begin(lane)) return;
  reads_.New().Start(request, request.command(), answer, freshness, targets_, demand, nullptr);
}

// A set is whole in Redis, and absent only if it is empty, so any read of it is Redis's to answer.
bool ReadHandler::ForwardSetRead(Request& request, const FreshnessPtr& freshness) {
  Consistency level = Consistency::kEventual;
  for (const Target& target : targets_) {
    if (!target.is_set() || target.too_long()) return false;
    level = std::min(level, finder_.LevelOf(request.session(), target));
  }
  const Demand demand = finder_.DemandFor(level);
  const auto usable = [&](const Target& target) {
    return finder_.MayUseRedis(*freshness, target, demand);
  };
  if (!request.command().info->reads_only || level == Consistency::kStrong ||
      !std::ranges::all_of(targets_, usable)) {
    return false;
  }
  if (!request.Begin(Lane::kPassing)) return true;
  ++finder_.tally().hits;
  request.ForwardRead([this, &request, freshness, level](std::string_view reply) {
    if (level == Consistency::kEventual || IsError(reply)) {
      request.Finish(reply);
      return;
    }
    // A flush would make the set look empty, so only a stamp from after the read vouches for it.
    finder_.stamps().Await(finder_.stamps().Ask(), [this, &request, freshness,
                                                    kept = std::string(reply)] {
      finder_.stamps().Vouch(*freshness) ? request.Finish(kept) : Stage(request, Lane::kPassing);
    });
  });
  return true;
}

// The common hit, in as few steps as it takes. Any other is found by a Read.
bool ReadHandler::AnswerFromNearCache(Request& request, const Freshness& freshness) {
  const Command& command = request.command();
  if (command.keys.size() != 1 || !command.info->reads_only) return false;
  const ValueCache::Entry* entry = finder_.FindNear(freshness, command.key(0));
  if (entry == nullptr || !finder_.InMappedDatabase(command)) return false;
  const Session& session = request.session();
  const Answer* answer = FindAnswer(command);
  if (answer == nullptr || answer->about_expiry || session.tracking) return false;
  // The pointer shares no ownership, which saves counting references.
  const Target target{.key = command.key(0),
                      .view = &freshness.plan->views[entry->view],
                      .value = ValuePtr(ValuePtr(), entry->value.get())};
  const Consistency level = finder_.LevelOf(session, target);
  if (level == Consistency::kStrong || freshness.as_of < finder_.DemandFor(level).as_of ||
      reads_.Overlaid({&target, 1}, level) || !request.Permitted(command)) {
    return false;
  }
  std::string* out = request.FinishInPlace();
  if (out == nullptr) return false;
  answer->Append({command, {&target, 1}, session.protocol}, *out);
  ++finder_.tally().near_hits;
  if (answer->uses_value()) upkeep_.NoteRead(target);
  return true;
}

void ReadHandler::Stage(Request& request, Lane lane) {
  if (!request.Begin(lane)) return;
  std::make_shared<Staging>(finder_, upkeep_, reads_, overlay_, request)->Start();
}

void ReadHandler::SetConsistency(Request& request) {
  if (!request.Begin(Lane::kPassing)) return;
  const auto& args = request.command().args;
  std::optional<Consistency>& level = request.session().consistency;
  if (args.size() == 1) {
    reply_.clear();
    const Consistency shown = level.value_or(finder_.services().config().consistency);
    resp::AppendBulk(reply_, kLevelNames.at(static_cast<size_t>(shown)));
    request.Finish(reply_);
    return;
  }
  const std::optional<Consistency> named = ParseLevel(Lower(args[1]));
  if (args.size() > 2 || !named) {
    request.Finish("-ERR the level must be one of strong, bounded and eventual\r\n");
    return;
  }
  level = named;
  request.Finish(kOk);
}

void ReadHandler::Sync(Request& request) {
  if (!request.Begin(Lane::kAlone)) return;
  const auto& args = request.command().args;
  const auto timeout_ms = args.size() > 1 ? ParseNumber<uint32_t>(args[1]) : kSyncTimeoutMs;
  if (args.size() > 2 || !timeout_ms) {
    request.Finish("-ERR write FRESHET.SYNC [timeout in milliseconds]\r\n");
    return;
  }
  const Clock::time_point deadline =
      finder_.worker().now() + std::chrono::milliseconds(*timeout_ms);
  finder_.barriers().AwaitUntil(SyncDepth::kRebuilt, deadline, [&request](bool passed) {
    request.Finish(passed ? kOk
                          : "-TRYAGAIN Redis did not catch up with the database in time; "
                            "`freshet status` says why\r\n");
  });
}

void ReadHandler::EndTurn() {
  finder_.EndTurn();
  upkeep_.EndTurn();
}

}  // namespace freshet::gateway
