#include "pipeline/exchange.h"

#include <fmt/core.h>

#include <iterator>
#include <set>
#include <utility>

namespace freshet {
namespace {

constexpr size_t kMostWaitingSyncs = 100'000;
constexpr size_t kMostWaitingFillBytes = size_t{32} << 20;
constexpr size_t kMostWaitingReloads = 1'000'000;
constexpr std::chrono::seconds kStallAfter{3};

}  // namespace

template <typename Add>
bool Exchange::Ask(Add add) {
  const std::scoped_lock lock(mutex_);
  if (!open_ || !add()) return false;
  if (!asked_.exchange(true)) waker_.Raise();
  return true;
}

void Exchange::Sync(SyncDepth depth, std::function<void(bool)> done) {
  bool taken = false;
  Ask([&] {
    taken = requests_.syncs.size() < kMostWaitingSyncs;
    if (taken) requests_.syncs.push_back({depth, std::exchange(done, {})});
    return taken;
  });
  if (!taken) done(false);
}

void Exchange::Offer(Fill fill) {
  Ask([&] {
    if (requests_.fill_bytes > kMostWaitingFillBytes) return false;
    requests_.fill_bytes += fill.rows->arena.held_bytes();
    requests_.fills.push_back(std::move(fill));
    return true;
  });
}

// Kept while no pipeline runs: nothing else would bring these keys back.
void Exchange::Reload(std::vector<std::string> keys) {
  const std::scoped_lock lock(mutex_);
  if (keys.empty() || requests_.reloads.size() > kMostWaitingReloads) return;
  std::ranges::move(keys, std::back_inserter(requests_.reloads));
  if (open_ && !asked_.exchange(true)) waker_.Raise();
}

bool Exchange::Backfill(BackfillRequest request) {
  return Ask([&] {
    requests_.backfills.push_back(std::move(request));
    return true;
  });
}

bool Exchange::Verify(VerifyRequest request) {
  return Ask([&] {
    requests_.verifies.push_back(std::move(request));
    return true;
  });
}

void Exchange::SetPaused(bool paused) {
  paused_ = paused;
  Ask([] { return true; });
}

void Exchange::Stop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  waker_.Raise();
}

void Exchange::Open() {
  const std::scoped_lock lock(mutex_);
  open_ = true;
  asked_ = true;
}

Requests Exchange::Take() {
  if (!asked_) return {};
  const std::scoped_lock lock(mutex_);
  asked_ = false;
  if (!stopping_) waker_.Lower();
  return std::exchange(requests_, {});
}

void Exchange::Close(std::shared_ptr<const Plan> plan) {
  Requests waiting;
  {
    const std::scoped_lock lock(mutex_);
    open_ = false;
    asked_ = false;
    if (!stopping_) waker_.Lower();
    waiting = std::exchange(requests_, {});
    requests_.reloads = std::move(waiting.reloads);
  }
  PublishNotReady(std::move(plan));
  for (const SyncRequest& sync : waiting.syncs) sync.done(false);
  for (const VerifyRequest& verify : waiting.verifies) {
    verify.report(VerifyRequest::Event::kAbandoned, {});
  }
}

void Exchange::Publish(Freshness freshness) {
  const std::scoped_lock lock(mutex_);
  PublishLocked(std::move(freshness));
}

void Exchange::PublishNotReady(std::shared_ptr<const Plan> plan, uint64_t ready_from) {
  auto states = std::make_shared<std::vector<uint64_t>>(plan->size(), ready_from);
  // Keys that another definition made do not become good because their rebuild has stopped.
  if (const std::shared_ptr<const Freshness> last = freshness()) {
    std::set<std::string> suspect;
    for (const View& view : last->plan->views) {
      if (last->Suspect(view)) suspect.insert(view.pattern.text());
    }
    for (const View& view : plan->views) {
      if (suspect.contains(view.pattern.text())) (*states)[view.id] = Freshness::kSuspect;
    }
  }
  Publish({std::move(plan), std::move(states)});
}

void Exchange::SetBypassed(bool bypassed) {
  const std::scoped_lock lock(mutex_);
  if (bypassed_.exchange(bypassed) != bypassed) PublishLocked(*freshness_);
}

void Exchange::PublishLocked(Freshness freshness) {
  if (!freshness.building) relapse_.NoteWhole(freshness.as_of);
  freshness.bypassed = bypassed_;
  freshness_ = std::make_shared<const Freshness>(std::move(freshness));
  generation_.fetch_add(1, std::memory_order_release);
}

std::shared_ptr<const Freshness> Exchange::freshness() const {
  const std::scoped_lock lock(mutex_);
  return freshness_;
}

void Exchange::Report(PipelineStatus status) {
  const std::scoped_lock lock(mutex_);
  status_ = std::move(status);
  reported_at_ = Clock::now();
}

void Exchange::ReportState(std::string state, std::optional<Error> error) {
  const std::scoped_lock lock(mutex_);
  status_.state = std::move(state);
  status_.error = std::move(error);
  status_.lag_ms.reset();
}

void Exchange::ReportStall(const Error& error, Clock::duration lasted) {
  ReportState("stalled", error);
  const std::scoped_lock lock(mutex_);
  relapse_.NoteFailure(error, lasted, Clock::now());
}

void Exchange::ReportAlive() {
  const std::scoped_lock lock(mutex_);
  reported_at_ = Clock::now();
}

void Exchange::CountGap(std::string description) {
  const std::scoped_lock lock(mutex_);
  ++gaps_;
  last_gap_ = std::move(description);
}

void Exchange::NoteVerify(LastVerify verify) {
  const std::scoped_lock lock(mutex_);
  last_verify_ = std::move(verify);
}

void Exchange::CountRebuild(const std::string& table) {
  const std::scoped_lock lock(mutex_);
  ++rebuilds_[table];
}

PipelineStatus Exchange::status() const {
  const std::scoped_lock lock(mutex_);
  PipelineStatus status = status_;
  status.changes = changes_;
  status.bypassed = bypassed_;
  status.sink = NameOf(sink_);
  status.gaps = gaps_;
  status.last_gap = last_gap_;
  status.last_verify = last_verify_;
  for (TableStatus& table : status.tables) {
    const auto found = rebuilds_.find(table.table);
    table.rebuilds = found == rebuilds_.end() ? 0 : found->second;
  }
  const bool running = status.state == "streaming" || status.state == "backfilling";
  if (std::optional<Error> expected = relapse_.Expected(Clock::now()); expected && running) {
    status.state = "stalled";
    status.error = std::move(expected);
    return status;
  }
  const auto silence = std::chrono::floor<std::chrono::milliseconds>(Clock::now() - reported_at_);
  if (!open_ || !leading_ || silence < kStallAfter) return status;
  status.state = "stalled";
  status.lag_ms = status.lag_ms.value_or(0) + static_cast<uint64_t>(silence.count());
  const int64_t seconds = silence.count() / 1000;
  if (gated_) {
    status.error.emplace(
        ErrorKind::kUnavailable,
        fmt::format("a logged transaction has not become visible to SELECT for {} s", seconds),
        "check the database's synchronous replicas: its commits are waiting for one");
  } else {
    status.error.emplace(ErrorKind::kUnavailable,
                         fmt::format("the database or {} has not answered for {} s",
                                     sink_ == SinkKind::kRedis ? "Redis" : "the sink", seconds),
                         "check both servers, and the network to them");
  }
  return status;
}

}  // namespace freshet
