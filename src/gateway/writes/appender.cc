#include "gateway/writes/appender.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"

namespace freshet::gateway {
namespace {

constexpr size_t kMaxBacklogBytes = size_t{512} << 20;

Row Overlaid(const std::optional<Patch>& patch, const RowWrite& write, Row stored, Arena& arena) {
  return patch ? patch->Over(stored, *write.scope, write.row, arena) : stored;
}

Error QueueFull(uint64_t waiting, const std::optional<Error>& stall) {
  return {
      ErrorKind::kBusy,
      fmt::format("the write-behind queue is full, with {} writes that are not in the database{}",
                  waiting, stall ? ": " + stall->cause() : ""),
      "retry later, or raise write_behind.max_queue"};
}

uint64_t LastOffset(const QueueEntry& entry) {
  uint64_t offset = entry.first_offset - 1;
  for (CellReader writes(entry.bytes); !writes.done(); writes.Next()) ++offset;
  return offset;
}

}  // namespace

Appender::Appender(Source& source, ReadServices& services, Backlog& backlog)
    : config_(services.config()),
      backlog_(backlog),
      stored_rows_(source, services, backlog),
      epoch_(RandomToken()) {}

// `step` must be safe to repeat.
template <typename Step>
void Appender::WithStream(const Step& step) {
  for (bool reused = stream_.has_value();; reused = false) {
    try {
      if (!stream_) {
        stream_.emplace(config_);
        for (auto page = stream_->Read(); !page.empty(); page = stream_->Read()) Absorb(page);
        const std::vector<Error> dangers = stream_->Dangers();
        danger_ = dangers.empty() ? std::nullopt : std::optional(dangers.front());
      }
      step();
      return;
    } catch (const Error& error) {
      stream_.reset();
      if (!reused || error.kind() != ErrorKind::kUnavailable) throw;
    }
  }
}

// A new connection reads the queue from its start, and Redis may have been restored from a backup.
void Appender::Absorb(std::span<const QueueEntryPtr> entries) {
  for (const QueueEntryPtr& entry : entries) {
    Epoch& epoch = epochs_[entry->epoch];
    if (entry->first_offset <= epoch.retired) released_.emplace_back(Clock::now(), entry->id);
    if (entry->first_offset <= epoch.read) continue;
    epoch.read = LastOffset(*entry);
    backlog_.Add(entry);
  }
}

void Appender::CatchUp() {
  WithStream([this] {
    for (auto page = stream_->Read(); !page.empty(); page = stream_->Read()) Absorb(page);
  });
}

// Entries are removed in order, so while the oldest that is known is there, none has been missed.
void Appender::DoubtIfOvertaken() {
  const QueueEntryPtr oldest = backlog_.OldestEntry();
  if (!oldest) return;
  WithStream([&] {
    if (!stream_->Has(oldest->id)) backlog_.Doubt();
  });
}

void Appender::Tend(bool warn, Clock::time_point time) {
  WithStream([&] {
    std::vector<std::string> ids;
    for (const auto& [released_at, id] : released_) {
      if (released_at < time) ids.push_back(id);
    }
    if (!ids.empty()) stream_->Remove(ids);
    released_.erase(released_.begin(), released_.begin() + std::ssize(ids));
    const std::vector<Error> dangers = stream_->Dangers();
    if (warn && !danger_ && !dangers.empty()) log::Failure("{}", dangers.front().Describe());
    danger_ = dangers.empty() ? std::nullopt : std::optional(dangers.front());
  });
}

void Appender::Release(const Backlog::Item& retired) {
  const QueueEntry& entry = *retired.entry;
  epochs_[entry.epoch].retired = entry.first_offset + retired.last - retired.first;
  released_.emplace_back(Clock::now(), entry.id);
}

void Appender::Append(std::span<Job> jobs) {
  std::vector<Job*> admitted;
  try {
    WithStream([&] { admitted = Admit(jobs); });
  } catch (const Error& error) {
    const Error refusal(error.kind(), "the write was not queued: " + error.cause(), error.cure());
    for (Job& job : jobs) job.Fail(refusal);
    return;
  }
  try {
    if (!admitted.empty()) Store(admitted);
  } catch (const Error& error) {
    stream_.reset();
    // So that an epoch has no gaps, unless Redis loses what it has acknowledged.
    epoch_ = RandomToken();
    next_offset_ = 1;
    const bool answered = error.kind() == ErrorKind::kRejected;
    const Error failure(
        error.kind(),
        fmt::format("the write {} queued: {}", answered ? "was not" : "may or may not have been",
                    error.cause()),
        error.cure());
    for (Job* job : admitted) job->Fail(failure);
  }
}

// Answers the jobs that fail or change nothing, and returns the others.
std::vector<Job*> Appender::Admit(std::span<Job> jobs) {
  if (danger_) {
    for (Job& job : jobs) job.Fail(*danger_);
    return {};
  }
  std::vector<ClientWrite*> writes;
  for (Job& job : jobs) {
    for (ClientWrite& write : job.writes) writes.push_back(&write);
  }
  const std::vector<StoredRows::Found>& stored = stored_rows_.Find(stream_->connection(), writes);
  const bool all_blind =
      std::ranges::all_of(writes, [](const ClientWrite* write) { return IsBlind(write->verb); });
  const Backlog::Progress progress = backlog_.progress();
  uint64_t waiting = progress.queued - progress.committed;
  arena_.Clear();
  starts_.clear();
  rehearsed_.clear();
  std::vector<Job*> admitted;
  size_t at = 0;
  for (Job& job : jobs) {
    const auto found =
        std::span(stored).subspan(std::exchange(at, at + job.writes.size()), job.writes.size());
    try {
      if (waiting >= config_.write_behind_max_queue || progress.bytes >= kMaxBacklogBytes) {
        throw QueueFull(waiting, progress.stall);
      }
      if (!std::ranges::all_of(found, &StoredRows::Found::known)) throw stored_rows_.Failure();
      for (size_t i = 0; !all_blind && i < found.size(); ++i) Rehearse(job.writes[i], found[i].row);
    } catch (const Error& error) {
      job.Fail(error);
      continue;
    }
    if (!IsBlind(job.writes[0].verb) && !job.writes[0].applied) {
      job.Succeed();
      continue;
    }
    waiting += job.writes.size();
    admitted.push_back(&job);
    starts_.insert(starts_.end(), found.begin(), found.end());
  }
  return admitted;
}

// Evaluates a write after those that were rehearsed before it, none of which is queued yet.
void Appender::Rehearse(RowWrite& write, Row stored) {
  const Scope& scope = *write.scope;
  const auto [place, is_new] =
      rehearsed_.try_emplace({scope.schema.get(), scope.descriptor, write.row_id});
  Patch& patch = place->second;
  if (is_new) patch = backlog_.Find(scope, write.row_id, arena_).value_or(Patch());
  if (patch.cells == nullptr) patch.cells = arena_.Make<Cell>(scope.schema->columns.size());
  Evaluate(write, patch.Over(stored, scope, write.row, arena_), arena_);
  patch.Add(write);
}

// Replies are worked out afresh in the order of the queue, so those of two gateways agree.
void Appender::Store(std::span<Job* const> jobs) {
  auto entry =
      std::make_shared<QueueEntry>(QueueEntry{.epoch = epoch_, .first_offset = next_offset_});
  std::vector<std::pair<Job*, ClientWrite*>> writes;
  for (Job* job : jobs) {
    job->reply.clear();
    for (ClientWrite& write : job->writes) {
      AppendQueued(write, write.key, entry->bytes);
      writes.emplace_back(job, &write);
    }
  }
  next_offset_ += writes.size();
  Absorb(stream_->Append(*entry));
  epochs_[epoch_].read = next_offset_ - 1;
  size_t at = 0;
  backlog_.Add(std::move(entry), [&](const PendingRows& rows) {
    const auto [job, write] = writes[at];
    const StoredRows::Found& stored = starts_[at++];
    try {
      const auto patch = rows.Find(*write->scope, write->row_id, arena_);
      Evaluate(*write, Overlaid(patch, *write, stored.row, arena_), arena_);
    } catch (const Error& error) {
      job->Fail(error);
    }
    return stored.as_of;
  });
  for (Job* job : jobs) {
    if (job->reply.empty()) job->Succeed();
  }
}

}  // namespace freshet::gateway
