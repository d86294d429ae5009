#include "gateway/aside/aside_handler.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/text.h"
#include "gateway/aside/escort.h"

namespace freshet::gateway::aside {
namespace {

// Room for a load of three seconds.
constexpr std::chrono::milliseconds kDefaultHold{4000};
constexpr std::chrono::milliseconds kMaxHold{3'600'000};

std::string Unfit(const RuledKey& key) {
  constexpr size_t kShownBytes = 128;
  const std::string name = Printable(key.key.substr(0, kShownBytes));
  if (key.rockscache()) {
    return ErrorReply(fmt::format(
        "ERR '{}' has `style: rockscache`; use that library, or take the style off its rule",
        name));
  }
  return ErrorReply(fmt::format(
      "ERR no `invalidate` rule matches '{}' in this database, so nothing would keep it true; add "
      "one to Freshet's config",
      name));
}

}  // namespace

AsideHandler::AsideHandler(Worker& worker, ReadServices& reads, Services& services)
    : context_(worker, reads, services), has_rules_(!reads.config().invalidate.empty()) {}

std::vector<OwnCommand> AsideHandler::Commands() {
  const auto fetch = [this](Request& request) { Fetch(request); };
  const auto fill = [this](Request& request) { Fill(request); };
  return {
      {"freshet.fetch", -2, fetch}, {"freshet.mfetch", -2, fetch}, {"freshet.fill", -3, fill},
      {"freshet.mfill", -4, fill},  {"freshet.release", 3, fill},
  };
}

// Scripts must stay able to write: rockscache is made of them.
bool AsideHandler::Concerns(const Command& command) {
  return !command.info->script && Classify(command);
}

bool AsideHandler::Classify(const Command& command) {
  ruled_.clear();
  if (!has_rules_ || !context_.finder().InMappedDatabase(command)) return false;
  freshness_ = context_.finder().freshness().get();
  for (const KeyArg& key : command.keys) {
    ruled_.push_back(context_.Classify(*freshness_, command.args[key.index]));
  }
  return std::ranges::any_of(ruled_, &RuledKey::ruled);
}

bool AsideHandler::Take(Request& request) {
  const Command& command = request.command();
  if (!has_rules_ || (request.block().empty() && !Classify(command))) return false;
  if (request.block().empty() && std::ranges::all_of(ruled_, &RuledKey::plain)) {
    if (command.is("get") || command.is("mget")) {
      if (!request.Begin(Lane::kCacheAside)) return true;
      Look(request, {.batched = request.command().is("mget")},
           Args(request.command().args).subspan(1));
      return true;
    }
    if (TakeSet(request)) return true;
  }
  if (!Escort(context_, stores_, request).needed()) return false;
  if (request.Begin(Lane::kAlone)) std::make_shared<Escort>(context_, stores_, request)->Start();
  return true;
}

bool AsideHandler::TakeSet(Request& request) {
  const std::vector<PlainWrite> writes = ParsePlainWrites(request.command());
  if (writes.empty() || writes[0].mode == PlainWrite::Mode::kWritten) return false;
  // Beginning moves the arguments.
  if (request.Begin(Lane::kCacheAside)) stores_.Set(request, ParsePlainWrites(request.command()));
  return true;
}

void AsideHandler::Look(Request& request, const Lookup::Form& form, Args keys) {
  const Consistency level = std::ranges::min(ruled_, {}, &RuledKey::level).level;
  const Demand demand = context_.finder().DemandFor(request.session().consistency.value_or(level));
  if (!form.batched && lookups_.AnswerNear(request, form, *freshness_, ruled_[0], demand)) return;
  lookups_.New().Start(request, form, keys, demand);
}

bool AsideHandler::Admit(Request& request, Args keys) {
  if (keys.size() > kMaxBatchKeys) {
    request.Finish(ErrorReply(fmt::format("ERR a batch has at most {} keys", kMaxBatchKeys)));
    return false;
  }
  ruled_.clear();
  freshness_ = context_.finder().freshness().get();
  const bool in_database = context_.finder().InMappedDatabase(request.command());
  for (const std::string_view key : keys) {
    ruled_.push_back(in_database ? context_.Classify(*freshness_, key) : RuledKey{.key = key});
    if (ruled_.back().plain()) continue;
    request.Finish(Unfit(ruled_.back()));
    return false;
  }
  return true;
}

void AsideHandler::Fetch(Request& request) {
  if (!request.Begin(Lane::kCacheAside)) return;
  Lookup::Form form{
      .leased = true, .batched = request.command().is("freshet.mfetch"), .hold = kDefaultHold};
  Args keys = Args(request.command().args).subspan(1);
  if (keys.size() > 2 && IsWord(keys[keys.size() - 2], "lease")) {
    form.hold = std::chrono::milliseconds(ParseNumber<uint32_t>(keys.back()).value_or(0));
    keys = keys.first(keys.size() - 2);
  }
  if (form.hold.count() == 0 || form.hold > kMaxHold || (!form.batched && keys.size() > 1)) {
    request.Finish(
        "-ERR write FRESHET.FETCH key [LEASE ms] or FRESHET.MFETCH key [key ...] [LEASE ms], with "
        "a lease of at most an hour\r\n");
    return;
  }
  if (Admit(request, keys)) Look(request, form, keys);
}

void AsideHandler::Fill(Request& request) {
  if (!request.Begin(Lane::kCacheAside)) return;
  std::optional<std::vector<LeasedFill>> fills = ParseFills(request.command());
  if (!fills) {
    request.Finish(
        "-ERR write FRESHET.FILL key token [value] [EX s | PX ms] or FRESHET.MFILL key token "
        "<VALUE value | EMPTY> [...] [EX s | PX ms], with a time above zero\r\n");
    return;
  }
  std::vector<std::string_view> keys;
  for (const LeasedFill& fill : *fills) keys.push_back(fill.key);
  if (Admit(request, keys)) stores_.Fill(request, std::move(*fills));
}

}  // namespace freshet::gateway::aside
