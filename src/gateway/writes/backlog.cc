#include "gateway/writes/backlog.h"

#include <utility>

namespace freshet::gateway {
namespace {

// For one SQL transaction. It holds its locks for a fraction of a second.
constexpr uint64_t kFlushWrites = 4096;
constexpr size_t kFlushBytes = size_t{8} << 20;
constexpr std::chrono::milliseconds kFlushLinger{10};

}  // namespace

void Backlog::Add(QueueEntryPtr entry, const BeforeEach& before_each) {
  const std::scoped_lock lock(mutex_);
  const uint64_t first = progress_.queued + 1;
  empty_ = false;
  entry->ForEach([&](const QueuedWrite& write) {
    rows_.Add(write, ++progress_.queued,
              before_each ? std::optional(before_each(rows_)) : std::nullopt);
  });
  progress_.bytes += entry->bytes.size();
  uncommitted_.push_back({std::move(entry), first, progress_.queued});
  if (uncommitted_.size() == 1 || progress_.queued - progress_.committed >= kFlushWrites) {
    wake_.notify_one();
  }
}

std::vector<Backlog::Item> Backlog::AwaitUncommitted(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, stop, [this] { return hurried_ || !uncommitted_.empty(); });
  wake_.wait_for(lock, stop, kFlushLinger, [this] {
    return hurried_ || progress_.queued - progress_.committed >= kFlushWrites ||
           progress_.bytes >= kFlushBytes;
  });
  hurried_ = false;
  std::vector<Item> items;
  size_t bytes = 0;
  for (const Item& item : uncommitted_) {
    if (item.first - progress_.committed > kFlushWrites || bytes >= kFlushBytes) break;
    bytes += item.entry->bytes.size();
    items.push_back(item);
  }
  return items;
}

void Backlog::Hurry() {
  const std::scoped_lock lock(mutex_);
  hurried_ = true;
  wake_.notify_one();
}

void Backlog::Correct(const QueuedWrite& write, uint64_t sequence, std::string_view sum) {
  const std::scoped_lock lock(mutex_);
  rows_.Correct(write, sequence, sum);
}

void Backlog::Commit(uint64_t sequence) {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (; !uncommitted_.empty() && uncommitted_.front().last <= sequence; uncommitted_.pop_front()) {
    committed_.emplace_back(std::move(uncommitted_.front())).committed_at = now;
  }
  progress_.committed = sequence;
  progress_.stall.reset();
}

void Backlog::Stall(const Error& error) {
  const std::scoped_lock lock(mutex_);
  progress_.stall = error;
}

std::vector<Backlog::Item> Backlog::Retire(Clock::time_point time) {
  std::vector<Item> retired;
  while (true) {
    const std::scoped_lock lock(mutex_);  // For one entry at a time, so that reads get a turn.
    if (committed_.empty() || committed_.front().committed_at > time) return retired;
    const Item& item = retired.emplace_back(std::move(committed_.front()));
    committed_.pop_front();
    item.entry->ForEach([&](const QueuedWrite& write) { rows_.Retire(write, item.last); });
    progress_.retired = item.last;
    progress_.bytes -= item.entry->bytes.size();
    empty_ = progress_.retired == progress_.queued;
  }
}

std::optional<Clock::time_point> Backlog::OldestCommit() const {
  const std::scoped_lock lock(mutex_);
  return committed_.empty() ? std::nullopt : std::optional(committed_.front().committed_at);
}

QueueEntryPtr Backlog::OldestEntry() const {
  const std::scoped_lock lock(mutex_);
  const std::deque<Item>& items = committed_.empty() ? uncommitted_ : committed_;
  return items.empty() ? nullptr : items.front().entry;
}

void Backlog::Doubt() {
  const std::scoped_lock lock(mutex_);
  rows_.Doubt();
}

Backlog::Progress Backlog::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

bool Backlog::MayHold(const Scope& scope, std::string_view row_id) const {
  const std::scoped_lock lock(mutex_);
  return rows_.Holds(scope, row_id) || rows_.HoldsStrangers(scope);
}

bool Backlog::HoldsStrangers(const Scope& scope) const {
  const std::scoped_lock lock(mutex_);
  return rows_.HoldsStrangers(scope);
}

std::optional<Patch> Backlog::Find(const Scope& scope, std::string_view row_id,
                                   Arena& arena) const {
  const std::scoped_lock lock(mutex_);
  return rows_.Find(scope, row_id, arena);
}

}  // namespace freshet::gateway
