#include "gateway/aside/stores.h"

#include <algorithm>
#include <utility>

#include "redis/resp.h"

namespace freshet::gateway::aside {
namespace {

constexpr std::chrono::milliseconds kAbsenceTtl{60'000};

std::chrono::milliseconds RuleTtl(const RuledKey& key) {
  return key.rule == nullptr ? std::chrono::milliseconds(0) : key.rule->entry.ttl;
}

std::string_view ReplyToSet(Request& request, std::string_view script_reply) {
  if (IsError(script_reply) && !IsUnavailable(script_reply)) return script_reply;
  resp::Cursor answers(script_reply);
  answers.Next();
  const bool found = answers.Next().number == 1;
  if (request.command().is("setnx")) return found ? ":0\r\n" : ":1\r\n";
  if (!found) return kOk;
  return request.session().protocol == 3 ? "_\r\n" : "$-1\r\n";
}

}  // namespace

void Stores::Set(Request& request, std::vector<PlainWrite> writes) {
  for (const PlainWrite& write : writes) Evict(write.key);
  request.Authorize(request.command(),
                    [this, &request, writes = std::move(writes)](std::string_view refusal) {
                      if (!refusal.empty()) {
                        request.Finish(refusal);
                        return;
                      }
                      EndLoads(writes, [&request](std::string_view reply) {
                        request.Finish(ReplyToSet(request, reply));
                      });
                    });
}

void Stores::EndLoads(std::vector<PlainWrite> writes, OnReply done) {
  Worker& worker = context_.worker();
  LoadLedger& ledger = context_.services().ledger();
  std::vector<LoadLedger::Known> known;
  for (PlainWrite& write : writes) {
    const RuledKey ruled = context_.Classify(*context_.finder().freshness(), write.key);
    write.allowed = ruled.ready();
    if (write.unit.empty() && RuleTtl(ruled).count() > 0) {
      write.unit = "px";
      write.expiry = Jitter(RuleTtl(ruled)).count();
    }
    known.push_back(ledger.Take(write.key, worker.now()));
  }
  const auto ended = [this, &ledger, writes, known,
                      done = std::move(done)](std::string_view reply) {
    resp::Cursor answers(reply);
    answers.Next();
    for (size_t i = 0; i < writes.size(); ++i) {
      Evict(writes[i].key);
      if (IsError(reply) && writes[i].mode == PlainWrite::Mode::kWritten) Unlink(writes[i].key);
      answers.Next();
      if (answers.Next().number == 1) ledger.NoteRecounted(writes[i].key, known[i].count_id);
      if (!IsError(reply) || known[i].uncounted == 0) continue;
      // Redis has not heard of them. This SET has ended one, unless it has ended a counted one.
      ledger.NoteUncounted(writes[i].key, known[i].uncounted - (known[i].counted == 0 ? 1 : 0),
                           context_.worker().now());
    }
    done(reply);
  };
  if (worker.redis_reachable()) {
    // Giving up is safe: the script judges the value whenever it runs.
    context_.scripts().Set(writes, known, ended);
  } else {
    ended(kNotSent);
  }
}

void Stores::Fill(Request& request, std::vector<LeasedFill> fills) {
  std::vector<std::string_view> keys;
  keys.reserve(fills.size());
  for (const LeasedFill& fill : fills) keys.push_back(fill.key);
  Context::Authorize(context_.worker(), request, Context::Access::kSet, keys,
                     [this, &request, fills = std::move(fills)](std::string_view refusal) {
                       refusal.empty() ? SendFills(request, fills) : request.Finish(refusal);
                     });
}

void Stores::SendFills(Request& request, std::vector<LeasedFill> fills) {
  for (LeasedFill& fill : fills) {
    const RuledKey ruled = context_.Classify(*context_.finder().freshness(), fill.key);
    if (!ruled.ready()) fill.lease = kVoidLease;
    if (fill.ttl.count() == 0) {
      fill.ttl = RuleTtl(ruled);
      const bool too_long = fill.ttl.count() == 0 || fill.ttl > kAbsenceTtl;
      if (fill.kind == LeasedFill::Kind::kEmpty && too_long) fill.ttl = kAbsenceTtl;
    }
    fill.ttl = Jitter(fill.ttl);
  }
  const auto is_void = [](const LeasedFill& fill) { return fill.lease == kVoidLease; };
  if (std::ranges::all_of(fills, is_void) || !context_.worker().redis_reachable()) {
    FinishFills(request, fills, kNotSent);
    return;
  }
  context_.scripts().Fill(fills, [this, &request, fills](std::string_view reply) {
    FinishFills(request, fills, reply);
  });
}

void Stores::FinishFills(Request& request, std::span<const LeasedFill> fills,
                         std::string_view reply) {
  context_.Complain(reply);
  Services& services = context_.services();
  std::string out;
  if (request.command().is("freshet.mfill")) {
    resp::AppendHead(out, '*', static_cast<int64_t>(fills.size()));
  }
  resp::Cursor answers(reply);
  answers.Next();
  for (const LeasedFill& fill : fills) {
    resp::AppendHead(out, ':', answers.Next().number);
    const std::optional<Clock::time_point> began = services.Began(fill.token);
    if (began) services.local_leases().End(fill.key, *began);
    if (services.awaited() == 0) continue;
    LoadResult result{.key = std::string(fill.key), .began = began.value_or(Clock::time_point())};
    if (began && fill.kind != LeasedFill::Kind::kRelease) {
      const bool empty = fill.kind == LeasedFill::Kind::kEmpty;
      result.value = empty ? Value::Absent() : Value::FromText(fill.value);
    }
    services.Announce(std::move(result));
  }
  request.Finish(out);
}

// For a value that Redis has stored and no script could judge, as while its slot is moving.
void Stores::Unlink(std::string_view key) {
  std::string command;
  resp::AppendCommand(command, {"UNLINK", key});
  context_.worker().Send(command, nullptr);
}

void Stores::Evict(std::string_view key) {
  Finder& finder = context_.finder();
  if (finder.has_near_cache()) finder.services().evictions().Add(KeyVersions::SlotOf(key));
}

std::chrono::milliseconds Stores::Jitter(std::chrono::milliseconds ttl) {
  std::uniform_int_distribution<int64_t> cut(0, ttl.count() / 10);
  return ttl - std::chrono::milliseconds(cut(random_));
}

}  // namespace freshet::gateway::aside
