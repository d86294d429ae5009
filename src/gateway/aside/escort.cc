#include "gateway/aside/escort.h"

#include <string>

#include "redis/resp.h"

namespace freshet::gateway::aside {

Escort::Escort(Context& context, Stores& stores, Request& request)
    : context_(context),
      stores_(stores),
      request_(request),
      freshness_(context.finder().freshness()) {
  Add(*freshness_, request.command());
  for (const StoredCommand& command : request.block()) Add(*freshness_, *command);
  if (!read_.empty()) demand_.level = request.session().consistency.value_or(demand_.level);
  demand_ = context.finder().DemandFor(demand_.level);
}

void Escort::Add(const Freshness& freshness, const Command& command) {
  shared_ |= command.info->whole_database;
  if (!context_.finder().InMappedDatabase(command)) return;
  const bool gets = command.is("get") || command.is("mget") || command.is("getex");
  const bool deletes = command.is("del") || command.is("unlink") || command.is("getdel");
  for (const KeyArg& arg : command.keys) {
    const RuledKey key = context_.Classify(freshness, command.args[arg.index]);
    if (!key.ruled()) {
      shared_ |= context_.finder().Classify(freshness, key.key).mapped();
      continue;
    }
    if (gets || !arg.written || command.info->script) {
      read_.push_back(key.key);
      demand_.level = std::min(demand_.level, key.level);
    }
    if (!key.plain()) continue;
    if (gets) got_.push_back(key.key);
    if (deletes) deleted_.push_back(key.key);
    if (arg.written) written_.push_back(key.key);
  }
  for (PlainWrite& write : ParsePlainWrites(command)) {
    write.mode = PlainWrite::Mode::kWritten;
    if (context_.Classify(freshness, write.key).plain()) set_.push_back(write);
  }
}

bool Escort::needed() {
  return !got_.empty() || !deleted_.empty() || !set_.empty() ||
         (!written_.empty() && context_.finder().has_near_cache()) ||
         demand_.level == Consistency::kStrong || !FindUntrusted().empty();
}

std::vector<std::string_view> Escort::FindUntrusted() {
  const Freshness& freshness = *freshness_;
  std::vector<std::string_view> untrusted = read_;
  std::erase_if(untrusted, [&](std::string_view key) {
    const RuledKey ruled = context_.Classify(freshness, key);
    return context_.MayRead(freshness, ruled, demand_) &&
           context_.Vouched(freshness, ruled, demand_);
  });
  return untrusted;
}

void Escort::Start() {
  if (shared_ && !set_.empty()) {
    request_.Finish(
        "-ERR a key of an `invalidate` rule cannot be set in one step with a mapped key or a "
        "flush; send the SET by itself\r\n");
    return;
  }
  const auto authorized = [self = shared_from_this()](std::string_view refusal) {
    if (refusal.empty()) {
      self->context_.AwaitFreshness(self->demand_, [self] { self->ReadStamp(); });
    } else {
      self->request_.Finish(refusal);
    }
  };
  // Redis has checked the commands of a block as it queued them.
  if (request_.block().empty()) {
    request_.Authorize(request_.command(), authorized);
  } else {
    authorized({});
  }
}

void Escort::ReadStamp() {
  freshness_ = context_.finder().freshness();
  if (read_.empty() || !context_.worker().redis_reachable()) {
    Prepare();
    return;
  }
  Stamps& stamps = context_.finder().stamps();
  stamps.Await(stamps.Ask(), [self = shared_from_this()] { self->Prepare(); });
}

void Escort::Prepare() {
  Worker& worker = context_.worker();
  if (!worker.redis_reachable() && !shared_) {
    request_.Finish(kNotSent);
    return;
  }
  for (const std::string_view key : written_) stores_.Evict(key);
  // The only way to make Redis miss a value that may be stale is to remove it.
  const std::vector<std::string_view> untrusted = FindUntrusted();
  const auto refusal = std::make_shared<std::string>();
  for (const std::string_view key : untrusted) {
    std::string command;
    resp::AppendCommand(command, {"UNLINK", key});
    worker.SendRead(command, [refusal](std::string_view reply) {
      if (IsError(reply)) *refusal = reply;
    });
  }
  if (!deleted_.empty()) context_.scripts().Forget(deleted_);
  // With no keys this only waits for the commands above.
  context_.scripts().Count(got_, [self = shared_from_this(), refusal](std::string_view reply) {
    self->context_.NoteMisses(self->got_, reply);
    refusal->empty() ? self->Forward() : self->request_.Finish(*refusal);
  });
}

void Escort::Forward() {
  if (shared_) {
    // The keys themselves go with the request.
    std::vector<std::string> written(written_.begin(), written_.end());
    request_.Continue([&stores = stores_, written = std::move(written)] {
      for (const std::string& key : written) stores.Evict(key);
    });
    return;
  }
  request_.Forward(
      [self = shared_from_this()](std::string_view reply) { self->OnForwarded(reply); });
}

void Escort::OnForwarded(std::string_view reply) {
  for (const std::string_view key : written_) stores_.Evict(key);
  if (set_.empty() || (IsError(reply) && reply != kOutcomeUnknown)) {
    request_.Finish(reply);
    return;
  }
  stores_.EndLoads(set_, [self = shared_from_this(), reply = std::string(reply)](std::string_view) {
    self->request_.Finish(reply);
  });
}

}  // namespace freshet::gateway::aside
