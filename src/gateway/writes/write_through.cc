#include "gateway/writes/write_through.h"

#include <algorithm>
#include <iterator>

namespace freshet::gateway {
namespace {

constexpr size_t kBatchJobs = 2048;
constexpr size_t kBatchBytes = size_t{8} << 20;
// The most that one batch may keep all others waiting, for the queue or in vain for a lock.
constexpr std::chrono::milliseconds kBrief{200};

Error NothingWritten(const Error& error) {
  if (error.kind() == ErrorKind::kRejected) return error;
  return {error.kind(), "nothing was written: " + error.cause(), error.cure()};
}

}  // namespace

WriteThrough::WriteThrough(Source& source, WriteBehind& behind) : source_(source), behind_(behind) {
  threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
  for (size_t i = 0; i < kSideThreads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { WorkAside(stop); });
  }
}

void WriteThrough::Submit(std::vector<Job>& jobs) {
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::move(jobs, std::back_inserter(arrived_));
  }
  wake_.notify_one();
  jobs.clear();
}

// A batch that fails is halved until the job at fault stands alone.
void WriteThrough::Work(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "write-through");
  Desk desk{Transactor(source_)};
  size_t window = kBatchJobs;
  while (Collect(stop)) {
    std::vector<Job> batch = TakeBatch(window);
    LetQueueGoFirst(batch);
    if (batch.empty()) continue;
    if (CommitBatch(desk, batch)) {
      window = std::min(window * 2, kBatchJobs);
      ReturnJobs(batch);
    } else {
      window = batch.size() / 2;
      std::ranges::move(batch.rbegin(), batch.rend(), std::front_inserter(pending_));
    }
  }
}

bool WriteThrough::Collect(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, stop,
             [this] { return !pending_.empty() || !arrived_.empty() || !released_.empty(); });
  for (const uint64_t session : released_) {
    std::vector<Job> jobs = std::move(parked_.extract(session).mapped());
    std::ranges::move(jobs.rbegin(), jobs.rend(), std::front_inserter(pending_));
  }
  released_.clear();
  std::ranges::move(arrived_, std::back_inserter(pending_));
  arrived_.clear();
  return !stop.stop_requested();
}

std::vector<Job> WriteThrough::TakeBatch(size_t most) {
  std::vector<Job> batch;
  std::vector<Job> overdue;
  const Clock::time_point too_old = Clock::now() - kPatience;
  for (size_t bytes = 0; !pending_.empty() && batch.size() < most && bytes < kBatchBytes;
       pending_.pop_front()) {
    Job& job = pending_.front();
    if (const auto parked = parked_.find(job.session); parked != parked_.end()) {
      parked->second.push_back(std::move(job));
    } else if (job.arrived < too_old) {
      job.Fail({ErrorKind::kBusy, "nothing was written: earlier writes took too long",
                "retry, and see what the database is waiting for"});
      overdue.push_back(std::move(job));
    } else {
      bytes += job.bytes;
      batch.push_back(std::move(job));
    }
  }
  ReturnJobs(overdue);
  return batch;
}

bool WriteThrough::FollowsQueue(const Job& job) const {
  const Backlog& backlog = behind_.backlog();
  return !backlog.empty() && std::ranges::any_of(job.writes, [&](const ClientWrite& write) {
    return backlog.MayHold(*write.scope, write.row_id);
  });
}

bool WriteThrough::SharesTable(const Job& job) const {
  return std::ranges::any_of(job.writes, [this](const ClientWrite& write) {
    return behind_.Concerns(*write.scope->schema);
  });
}

// A write-behind write that was acknowledged earlier must not land on top of a later write.
void WriteThrough::LetQueueGoFirst(std::vector<Job>& batch) {
  const auto shares = [this](const Job& job) { return SharesTable(job); };
  const auto follows = [this](const Job& job) { return FollowsQueue(job); };
  if (std::ranges::any_of(batch, shares) &&
      behind_.AwaitHere({.stage = WriteBehind::Stage::kKnown, .patience = kBrief})) {
    SetAside(batch, shares);
  } else if (std::ranges::any_of(batch, follows) && behind_.AwaitHere({.patience = kBrief})) {
    SetAside(batch, follows);
  }
}

bool WriteThrough::CommitBatch(Desk& desk, std::vector<Job>& batch) {
  const Clock::time_point start = Clock::now();
  const std::optional<Error> error = Commit(desk, batch, false);
  if (!error) return true;
  if (error->kind() == ErrorKind::kBusy && (batch.size() == 1 || Clock::now() - start > kBrief)) {
    SetAside(batch, [](const Job&) { return true; });
    return true;
  }
  if (batch.size() > 1 && error->kind() != ErrorKind::kUnavailable) return false;
  for (Job& job : batch) job.Fail(NothingWritten(*error));
  return true;
}

void WriteThrough::SetAside(std::vector<Job>& batch,
                            const std::function<bool(const Job&)>& chosen) {
  for (Job& job : std::exchange(batch, {})) {
    if (const auto parked = parked_.find(job.session); parked != parked_.end()) {
      parked->second.push_back(std::move(job));
    } else if (chosen(job) && std::ranges::count(batch, job.session, &Job::session) == 0) {
      parked_[job.session];
      const std::scoped_lock lock(mutex_);
      aside_.push_back(std::move(job));
      wake_aside_.notify_one();
    } else {
      batch.push_back(std::move(job));
    }
  }
}

void WriteThrough::WorkAside(const std::stop_token& stop) {
  Desk desk{Transactor(source_)};
  std::unique_lock lock(mutex_);
  while (wake_aside_.wait(lock, stop, [this] { return !aside_.empty(); }) &&
         !stop.stop_requested()) {
    std::vector<Job> one;
    Job& job = one.emplace_back(std::move(aside_.front()));
    aside_.pop_front();
    lock.unlock();
    CommitAside(desk, job);
    lock.lock();
    // A job that is still blocked goes to the back, so that a few cannot take every thread.
    if (job.reply.empty()) {
      aside_.push_back(std::move(job));
      continue;
    }
    released_.push_back(job.session);
    wake_.notify_one();
    ReturnJobs(one);
  }
}

void WriteThrough::CommitAside(Desk& desk, Job& job) {
  std::optional<Error> error;
  WriteBehind::Wait wait{WriteBehind::Stage::kKnown, std::chrono::seconds(3), true};
  if (SharesTable(job)) error = behind_.AwaitHere(wait);
  wait.stage = WriteBehind::Stage::kRetired;
  if (!error && FollowsQueue(job)) error = behind_.AwaitHere(wait);
  if (!error) error = Commit(desk, {&job, 1}, true);
  if (error && (error->kind() != ErrorKind::kBusy || Clock::now() >= job.arrived + kPatience)) {
    job.Fail(NothingWritten(*error));
  }
}

std::optional<Error> WriteThrough::Commit(Desk& desk, std::span<Job> jobs, bool patient) {
  std::vector<RowWrite*> writes;
  for (const Job& job : jobs) {
    for (ClientWrite& write : job.writes) writes.push_back(&write);
  }
  // A job is not refused for the order that the store chose, or for a row that another client
  // inserted a moment before it.
  for (RowStore::Pace pace = RowStore::Pace::kEachSeen;; pace = RowStore::Pace::kOneByOne) {
    try {
      desk.sql.Run(patient, [&](Writer& writer) { desk.store.Apply(writer, writes, pace); });
      break;
    } catch (const Error& error) {
      if (desk.sql.in_doubt()) {
        const Error unknown(error.kind(),
                            "the write may or may not have been committed: " + error.cause(),
                            "read the row before repeating the write");
        for (Job& job : jobs) job.committed = true;
        for (Job& job : jobs) job.Fail(unknown);
        return std::nullopt;
      }
      const bool again = jobs.size() == 1 && error.kind() == ErrorKind::kRejected;
      if (!again || pace == RowStore::Pace::kOneByOne) return error;
    }
  }
  if (std::ranges::any_of(jobs, [this](const Job& job) { return SharesTable(job); })) {
    behind_.NoteWrittenThrough();
  }
  for (Job& job : jobs) {
    job.committed = true;
    job.Succeed();
  }
  return std::nullopt;
}

}  // namespace freshet::gateway
