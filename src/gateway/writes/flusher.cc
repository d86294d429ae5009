#include "gateway/writes/flusher.h"

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "core/log.h"

namespace freshet::gateway {

Flusher::Flusher(const Config& config, Source& source, Mirror& mirror, Backlog& backlog,
                 std::function<void()> on_progress)
    : mirror_(mirror),
      backlog_(backlog),
      on_progress_(std::move(on_progress)),
      replayer_(config, source, std::chrono::seconds(5)),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void Flusher::ListRejections(OnRejections done) {
  const std::scoped_lock lock(mutex_);
  listings_.push_back(std::move(done));
  backlog_.Hurry();
}

void Flusher::Work(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kFirstPause{5};
  constexpr std::chrono::milliseconds kLongestPause{500};
  // A deadlock, or a race with another process, is no news until it lasts.
  constexpr std::chrono::milliseconds kBusyNews{40};
  pthread_setname_np(pthread_self(), "write-behind");
  std::chrono::milliseconds pause = kFirstPause;
  std::string complaint;
  while (!stop.stop_requested()) {
    const std::vector<Backlog::Item> items = backlog_.AwaitUncommitted(stop);
    AnswerListings();
    if (items.empty()) continue;
    try {
      Commit(items);
      pause = kFirstPause;
      if (!std::exchange(complaint, {}).empty()) log::Info("write-behind has resumed");
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBusy || pause >= kBusyNews) {
        backlog_.Stall(error);
        if (std::exchange(complaint, error.cause()) != error.cause()) {
          log::Failure("write-behind is stalled, and keeps its queue: {}", error.Describe());
        }
      }
      std::unique_lock lock(mutex_);
      std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
      pause = std::min(pause * 2, kLongestPause);
    }
    on_progress_();
  }
}

void Flusher::Commit(std::span<const Backlog::Item> items) {
  const std::shared_ptr<const Plan> plan = mirror_.freshness()->plan;
  if (std::exchange(plan_, plan) != plan) replayer_.ForgetCatalog();
  std::vector<QueueEntryPtr> entries;
  for (const Backlog::Item& item : items) entries.push_back(item.entry);
  const uint64_t first = items.front().first;
  try {
    replayer_.Apply(entries, [&](size_t number, const QueuedWrite& write, std::string_view sum) {
      backlog_.Correct(write, first + number, sum);
    });
  } catch (const Error&) {
    for (const Backlog::Item& item : items) {
      if (item.last < first + replayer_.committed()) backlog_.Commit(item.last);
    }
    throw;
  }
  backlog_.Commit(items.back().last);
}

void Flusher::AnswerListings() {
  constexpr size_t kListed = 6;
  std::unique_lock lock(mutex_);
  const std::vector<OnRejections> listings = std::exchange(listings_, {});
  lock.unlock();
  if (listings.empty()) return;
  std::vector<Rejection> rejections;
  std::optional<Error> failure;
  try {
    rejections = replayer_.Rejections("", kListed);
  } catch (const Error& error) {
    failure = error;
  }
  for (const OnRejections& done : listings) done(rejections, failure);
}

}  // namespace freshet::gateway
