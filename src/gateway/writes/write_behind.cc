#include "gateway/writes/write_behind.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <iterator>

#include "core/log.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::milliseconds kQueuePoll{250};
constexpr std::chrono::milliseconds kWaiterPoll{20};
// Of one entry of the queue, give or take one job.
constexpr size_t kEntryJobs = 1024;
constexpr size_t kEntryBytes = size_t{1} << 20;

Error NotDrained(const Backlog::Progress& progress) {
  const std::string cause = fmt::format("{} write-behind writes have not reached the database yet",
                                        progress.queued - progress.committed);
  if (!progress.stall) return {ErrorKind::kBusy, cause, "retry"};
  return {ErrorKind::kBusy, cause + ": " + progress.stall->cause(), progress.stall->cure()};
}

}  // namespace

bool WritesBehind(const Config& config) {
  return std::ranges::count(config.keys, WriteMode::kBehind, &KeyEntry::write) > 0;
}

void WriteBehind::Inbox::Stir() {
  const std::scoped_lock lock(mutex);
  stirred = true;
  wake.notify_one();
}

WriteBehind::WriteBehind(Source& source, ReadServices& services)
    : services_(services),
      configured_(WritesBehind(services.config())),
      staleness_(services.config().max_staleness),
      poll_interval_(std::min<Clock::duration>(kQueuePoll, staleness_ / 4)),
      appender_(source, services, backlog_),
      flusher_(services.config(), source, services.mirror(), backlog_, [this] { OnProgress(); }),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void WriteBehind::Submit(std::vector<Job>& jobs) {
  {
    const std::scoped_lock lock(inbox_->mutex);
    std::ranges::move(jobs, std::back_inserter(inbox_->jobs));
  }
  inbox_->wake.notify_one();
  jobs.clear();
}

void WriteBehind::Await(Wait wait) {
  const std::scoped_lock lock(inbox_->mutex);
  inbox_->waits.push_back(std::move(wait));
  inbox_->wake.notify_one();
}

std::optional<Error> WriteBehind::AwaitHere(Wait wait) {
  const auto outcome = std::make_shared<std::promise<std::optional<Error>>>();
  std::future<std::optional<Error>> future = outcome->get_future();
  const Clock::duration patience = wait.patience;
  wait.done = [outcome](const std::optional<Error>& error) { outcome->set_value(error); };
  Await(std::move(wait));
  if (future.wait_for(patience) == std::future_status::ready) return future.get();
  return NotDrained(backlog_.progress());
}

void WriteBehind::NoteWrittenThrough() {
  const std::scoped_lock lock(inbox_->mutex);
  written_through_at_ = Clock::now();
}

bool WriteBehind::Concerns(const TableSchema& table) const {
  if (!configured_) return !started_ || !backlog_.empty();
  return std::ranges::any_of(services_.config().keys, [&](const KeyEntry& entry) {
    return entry.write == WriteMode::kBehind &&
           (entry.table.text == table.name || entry.table.text == "*");
  });
}

void WriteBehind::Work(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "write-queue");
  Inbox& inbox = *inbox_;
  std::vector<Job> jobs;
  std::vector<Wait> waits;
  while (!stop.stop_requested()) {
    std::unique_lock lock(inbox.mutex);

    const auto due = backlog_.empty() ? poll_due_ : std::min(poll_due_, Clock::now() + kWaiterPoll);
    inbox.wake.wait_until(lock, stop, due, [&] {
      return !inbox.jobs.empty() || !inbox.waits.empty() || inbox.stirred;
    });
    jobs.swap(inbox.jobs);
    waits.swap(inbox.waits);
    inbox.stirred = false;

    lock.unlock();

    Retire();
    if (!waits.empty() || Clock::now() >= poll_due_) Poll(waits);
    Append(jobs);
    AnswerWaiters();
  }
}

void WriteBehind::Append(std::vector<Job>& jobs) {
  for (std::span<Job> rest = jobs; !rest.empty();) {
    size_t count = 0;
    for (size_t bytes = 0; count < std::min(rest.size(), kEntryJobs) && bytes < kEntryBytes;) {
      bytes += rest[count++].bytes;
    }
    appender_.Append(rest.first(count));
    rest = rest.subspan(count);
  }
  ReturnJobs(jobs);
}

void WriteBehind::Poll(std::vector<Wait>& waits) {
  std::optional<Error> failure;
  const Clock::time_point start = Clock::now();
  const bool due = start >= poll_due_;
  try {
    if (!finished_) appender_.CatchUp();
    // An entry is left until every process has had two turns to read it. One that has missed them
    // must find the entry's writes in the database.
    const Clock::time_point missed = Clock::now() - (2 * poll_interval_);
    if (configured_ && read_at_.load() < missed) {
      services_.RequireAsOf(Clock::now());
      appender_.DoubtIfOvertaken();
    }
    read_at_ = start;
    if (!finished_ && due) appender_.Tend(configured_, missed);
    finished_ = !configured_ && backlog_.empty() && !appender_.has_released();
    complaint_.clear();
  } catch (const Error& error) {
    failure = error;
    // The pipeline reports a Redis that is away. Without write-behind, streams may be forbidden.
    finished_ = !configured_ && backlog_.empty() && error.kind() == ErrorKind::kConfig;
    if (error.kind() != ErrorKind::kUnavailable && !finished_ &&
        std::exchange(complaint_, error.cause()) != error.cause()) {
      log::Failure("cannot read the write-behind queue: {}", error.Describe());
    }
  }
  if (finished_) appender_.Disconnect();
  if (due) poll_due_ = Clock::now() + (finished_ ? std::chrono::hours(1) : poll_interval_);

  started_ = true;

  const Backlog::Progress progress = backlog_.progress();
  for (Wait& wait : std::exchange(waits, {})) {
    if (failure && configured_) {
      wait.done(Error(failure->kind(), "the write-behind queue cannot be read: " + failure->cause(),
                      failure->cure()));
      continue;
    }
    if (wait.stage != Stage::kKnown && progress.committed < progress.queued) backlog_.Hurry();
    const Clock::time_point deadline = Clock::now() + wait.patience;
    waiters_.push_back({std::move(wait), deadline, progress.queued});
  }
}

void WriteBehind::OnProgress() {
  inbox_->Stir();
  services_.mirror().Sync(SyncDepth::kLog, [inbox = inbox_](bool) { inbox->Stir(); });
}

// Writes leave the overlay when Redis has them, or else when reads have been sent to the database.
void WriteBehind::Retire() {
  if (!backlog_.OldestCommit()) return;
  std::vector<Backlog::Item> retired = backlog_.Retire(services_.mirror().freshness()->as_of);
  const Clock::time_point overdue = Clock::now() - staleness_;
  if (backlog_.OldestCommit().value_or(Clock::time_point::max()) <= overdue) {
    services_.RequireAsOf(overdue);
    std::ranges::move(backlog_.Retire(overdue), std::back_inserter(retired));
  }
  for (const Backlog::Item& item : retired) appender_.Release(item);
}

void WriteBehind::AnswerWaiters() {
  if (waiters_.empty()) return;
  const Backlog::Progress progress = backlog_.progress();
  const Clock::time_point now = Clock::now();
  std::erase_if(waiters_, [&](const Waiter& waiter) {
    const Wait& wait = waiter.wait;
    const uint64_t reached = wait.stage == Stage::kRetired ? progress.retired : progress.committed;
    const bool stalled = progress.stall && progress.committed < waiter.sequence;
    if (wait.stage == Stage::kKnown || reached >= waiter.sequence) {
      wait.done(std::nullopt);
    } else if (now >= waiter.deadline || (stalled && !wait.through_stall)) {
      wait.done(NotDrained(progress));
    } else {
      return false;
    }
    return true;
  });
}

}  // namespace freshet::gateway
