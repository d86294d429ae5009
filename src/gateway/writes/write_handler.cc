#include "gateway/writes/write_handler.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "gateway/reads/read.h"
#include "gateway/writes/write_commands.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::seconds kCatalogPatience{2};
constexpr size_t kMaxThroughBytes = size_t{64} << 20;
// Even in hexadecimal it fits the smallest default max_allowed_packet, so it can be kept if
// rejected.
constexpr size_t kMaxBehindBytes = size_t{4} << 20;

constexpr std::string_view kWrongType =
    "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n";

template <typename Visit>
void ForEachCommand(const Request& request, const Visit& visit) {
  if (request.block().empty()) visit(request.command());
  for (const StoredCommand& command : request.block()) visit(*command);
}

Error MixedError(bool is_block) {
  if (is_block) {
    return {ErrorKind::kRejected,
            "a MULTI that writes rows may hold nothing but writes to `write: through` keys",
            "send the other commands apart"};
  }
  return {ErrorKind::kRejected, "the keys of this command are not all written in the same way",
          "send a command for each"};
}

}  // namespace

WriteHandler::WriteHandler(Worker& worker, ReadServices& services, WriteThrough& through,
                           WriteBehind& behind)
    : worker_(worker),
      services_(services),
      through_(through),
      behind_(behind),
      mailbox_(worker.mailbox()),
      db_(ParseNumber<int>(services.config().redis.database).value_or(0)),
      scopes_(services.mirror()),
      barriers_(worker, services.mirror()) {}

WriteHandler::Claim WriteHandler::ClaimOf(const Command& command, const Plan& plan) const {
  const WriteCommand* const kind = FindWriteCommand(command);
  if (kind == nullptr || command.db != db_) return Claim::kNone;
  std::optional<Claim> common;
  for (size_t i = 0; i < command.keys.size(); ++i) {
    const Target target{.key = command.key(i), .view = plan.Find(command.key(i))};
    Claim claim = Claim::kNone;
    if (target.too_long()) return claim;
    if (target.view == nullptr) {
      if (plan.dormant.size() > 0 && plan.dormant.Find(target.key) != PatternIndex::kNone) {
        return Claim::kDormant;
      }
    } else if (const KeyEntry& entry = target.view->entry;
               entry.write != WriteMode::kNone && (kind->shape || entry.delete_row)) {
      claim = entry.write == WriteMode::kThrough ? Claim::kThrough : Claim::kBehind;
    }
    common = common.value_or(claim) == claim ? claim : Claim::kMixed;
  }
  return common.value_or(Claim::kNone);
}

WriteHandler::Claim WriteHandler::ClaimOf(const Request& request, const Plan& plan) const {
  if (request.block().empty()) return ClaimOf(request.command(), plan);
  bool any = false;
  bool all_through = true;
  for (const StoredCommand& command : request.block()) {
    const Claim claim = ClaimOf(*command, plan);
    if (claim == Claim::kDormant) return claim;
    any |= claim != Claim::kNone;
    all_through &= claim == Claim::kThrough;
  }
  if (!any) return Claim::kNone;
  return all_through ? Claim::kThrough : Claim::kMixed;
}

bool WriteHandler::Concerns(const Command& command) {
  return ClaimOf(command, *scopes_.Latest()->plan) != Claim::kNone;
}

bool WriteHandler::Take(Request& request) {
  if (request.command().info->reads_only) return false;
  const Claim claim = ClaimOf(request, *scopes_.Latest()->plan);
  if (claim == Claim::kNone) return false;
  Lane lane = Lane::kAlone;
  if (claim == Claim::kThrough) lane = Lane::kWriteThrough;
  if (claim == Claim::kBehind) lane = Lane::kWriteBehind;
  if (request.Begin(lane)) Authorize(request, 0);
  return true;
}

// Before anything else, so that a client that may not write a key learns nothing of its table.
void WriteHandler::Authorize(Request& request, size_t from) {
  const std::span<const StoredCommand> block = request.block();
  for (size_t i = from; i < std::max<size_t>(block.size(), 1); ++i) {
    const Command& command = block.empty() ? request.command() : *block[i];
    if (request.Permitted(command)) continue;
    request.Authorize(command, [this, &request, i](std::string_view denial) {
      if (!denial.empty()) {
        request.Finish(denial);
      } else if (request.block().empty()) {
        Admit(request, false);
      } else {
        mailbox_->Post([this, &request, i] { Authorize(request, i + 1); });
      }
    });
    return;
  }
  Admit(request, false);
}

void WriteHandler::Admit(Request& request, bool catalog_is_new) {
  if (const auto held = held_.find(request.session().id); held != held_.end()) {
    held->second.push_back(&request);
    return;
  }
  const std::shared_ptr<const Scopes>& scopes = scopes_.Latest();
  if (!memory_ || memory_->scopes != scopes)
    memory_ = std::make_shared<TurnMemory>(TurnMemory{scopes});
  const Claim claim = ClaimOf(request, *scopes->plan);
  try {
    if (claim == Claim::kNone) {
      request.Continue();
    } else if (claim == Claim::kDormant) {
      catalog_is_new ? request.Finish(kDormantError) : AwaitCatalog(request);
    } else {
      Dispatch(request, claim);
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kSchemaChanged && !catalog_is_new) {
      AwaitCatalog(request);
    } else {
      request.Finish(ErrorReplyFor(error, !request.block().empty()));
    }
  }
}

void WriteHandler::Dispatch(Request& request, Claim claim) {
  const Session& session = request.session();
  const bool is_block = !request.block().empty();
  if (claim == Claim::kMixed) throw MixedError(is_block);
  if (is_block && session.watching) {
    throw Error(ErrorKind::kRejected, "WATCH cannot guard a SQL transaction",
                "use HINCRBY, HSETNX or SET NX, a constraint, or SQL");
  }
  size_t bytes = 0;
  ForEachCommand(request, [&](const Command& command) { bytes += command.wire.size(); });
  if (const size_t most = claim == Claim::kBehind ? kMaxBehindBytes : kMaxThroughBytes;
      bytes > most) {
    throw Error(ErrorKind::kRejected, fmt::format("such a write is limited to {} MB", most >> 20),
                "split it, or use SQL");
  }
  writes_.clear();
  bool fitting = true;
  ForEachCommand(request, [&](const Command& command) {
    fitting = fitting && ParseWrites(command, *memory_, writes_);
  });
  if (!fitting) {
    request.Finish(kWrongType);
    return;
  }
  const std::span writes(memory_->arena.Make<ClientWrite>(writes_.size()), writes_.size());
  std::ranges::copy(writes_, writes.begin());
  (claim == Claim::kBehind ? behind_jobs_ : through_jobs_)
      .push_back({.origin = this,
                  .request = &request,
                  .memory = memory_,
                  .writes = writes,
                  .session = session.id,
                  .protocol = session.protocol,
                  .is_block = is_block,
                  .bytes = bytes,
                  .arrived = worker_.now()});
}

// The table or the column may have been made a moment ago.
void WriteHandler::AwaitCatalog(Request& request) {
  const uint64_t session = request.session().id;
  held_[session].push_back(&request);
  barriers_.AwaitUntil(SyncDepth::kCatalog, worker_.now() + kCatalogPatience,
                       [this, session](bool) {
                         const auto held = held_.extract(session);
                         for (Request* each : held.mapped()) Admit(*each, true);
                       });
}

void WriteHandler::EndTurn() {
  barriers_.EndTurn();
  if (!through_jobs_.empty()) through_.Submit(through_jobs_);
  if (!behind_jobs_.empty()) behind_.Submit(behind_jobs_);
  memory_ = nullptr;
}

void WriteHandler::Return(std::vector<Job> jobs) {
  mailbox_->Post([this, jobs = std::move(jobs)]() mutable { Acknowledge(jobs); });
}

void WriteHandler::Acknowledge(std::vector<Job>& jobs) {
  std::erase_if(jobs, [](const Job& job) {
    if (!job.committed) job.request->Finish(job.reply);
    return !job.committed;
  });
  if (jobs.empty()) return;
  const Clock::time_point committed_by = Clock::now();
  barriers_.AwaitUntil(SyncDepth::kOwnWrites, committed_by + services_.config().max_staleness,
                       [this, committed_by,
                        jobs = std::make_shared<std::vector<Job>>(std::move(jobs))](bool passed) {
                         if (!passed) services_.RequireAsOf(committed_by);
                         for (const Job& job : *jobs) job.request->Finish(job.reply);
                       });
}

}  // namespace freshet::gateway
