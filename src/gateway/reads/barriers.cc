#include "gateway/reads/barriers.h"

#include <algorithm>
#include <utility>

namespace freshet::gateway {
namespace {

constexpr std::chrono::milliseconds kBarrierPoll{20};

}  // namespace

void Barriers::Await(SyncDepth depth, Clock::duration patience, std::function<void(bool)> done) {
  auto batch = std::ranges::find_if(gathering_, [&](const Batch& other) {
    return other.depth == depth && other.patience == patience;
  });
  if (batch == gathering_.end()) {
    batch = gathering_.insert(batch, {depth, patience, worker_.now() + patience});
  }
  batch->waiters.push_back(std::move(done));
}

void Barriers::AwaitUntil(SyncDepth depth, Clock::time_point deadline,
                          std::function<void(bool)> done) {
  Await(depth, deadline - worker_.now(), [=, this, done = std::move(done)](bool passed) {
    if (passed || worker_.now() >= deadline) {
      done(passed);
    } else {
      worker_.After(kBarrierPoll, [=, this] { AwaitUntil(depth, deadline, done); });
    }
  });
}

void Barriers::EndTurn() {
  if (gathering_.empty()) return;
  for (Batch& batch : gathering_) {
    const uint64_t id = next_id_++;
    mirror_.Sync(batch.depth, [this, id, mailbox = worker_.mailbox()](bool passed) {
      mailbox->Post([this, id, passed] { Complete(id, passed); });
    });
    waiting_.emplace(id, std::move(batch));
  }
  gathering_.clear();
  if (!watching_) WatchDeadlines();
}

void Barriers::Complete(uint64_t id, bool passed) {
  const auto batch = waiting_.extract(id);
  if (!batch) return;
  for (const auto& done : batch.mapped().waiters) done(passed);
}

void Barriers::WatchDeadlines() {
  watching_ = !waiting_.empty();
  if (!watching_) return;
  worker_.After(kBarrierPoll, [this] {
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto& [id, batch] = *next++;
      if (batch.deadline <= worker_.now()) Complete(id, false);
    }
    WatchDeadlines();
  });
}

}  // namespace freshet::gateway
