#include "gateway/reads/query_key.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log.h"
#include "views/json.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::milliseconds kLeadershipPoll{100};
constexpr std::chrono::milliseconds kQueryRetry{1000};

std::string ResultJson(const std::vector<Column>& columns, const RowSet& result) {
  std::string text = "[";
  for (const Row row : result.rows) {
    text.append(text.size() > 1 ? ",{" : "{");
    for (size_t i = 0; i < columns.size(); ++i) {
      if (i > 0) text.push_back(',');
      json::AppendString(columns[i].name, text);
      text.push_back(':');
      json::AppendValue(columns[i].kind, row[i], text);
    }
    text.push_back('}');
  }
  return text + "]";
}

}  // namespace

QueryKey::QueryKey(const Config& config, const QueryEntry& entry, Source& source,
                   const Mirror& mirror)
    : config_(config),
      entry_(entry),
      source_(source),
      mirror_(mirror),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void QueryKey::Load(Mailbox& mailbox, OnLoaded done) {
  const std::scoped_lock lock(mutex_);
  waiters_.emplace_back(&mailbox, std::move(done));
  wake_.notify_one();
}

void QueryKey::Renew() {
  const std::scoped_lock lock(mutex_);
  renew_ = true;
  wake_.notify_one();
}

void QueryKey::Work(const std::stop_token& stop) {
  Loaded result;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const bool asked =
        wake_.wait_until(lock, stop, mirror_.leading() ? due_ : Clock::now() + kLeadershipPoll,
                         [this] { return renew_ || !waiters_.empty(); });
    const Clock::time_point now = Clock::now();
    const bool due = std::exchange(renew_, false) || now >= due_;
    if (stop.stop_requested() || !(asked || (due && mirror_.leading()))) continue;
    auto waiters = std::exchange(waiters_, {});
    lock.unlock();
    if (due) {
      result = Run();
      due_ = now + (result.value ? entry_.refresh : std::min(entry_.refresh, kQueryRetry));
    }
    if (result.value && mirror_.leading()) Store(*result.value);
    for (auto& [mailbox, done] : waiters) {
      mailbox->Post([result, done = std::move(done)] { done(result); });
    }
    lock.lock();
  }
}

Loaded QueryKey::Run() {
  try {
    std::string text;
    WithDatabase(source_, database_, [&](Database& database) {
      RowSet rows;
      text = ResultJson(database.Query(entry_.sql, kMaxResultBytes, rows), rows);
    });
    return {.value = Value::FromText(text)};
  } catch (const Error& error) {
    Complain(error);
    return Loaded::Failure(error);
  }
}

void QueryKey::Store(const Value& value) {
  // Long enough for a next run that takes as long as `refresh` again.
  const auto life = std::chrono::ceil<std::chrono::milliseconds>(
      std::max(due_ - Clock::now(), Clock::duration(0)) + std::max(entry_.refresh, kQueryRetry));
  for (bool reused = redis_.has_value();; reused = false) {
    try {
      if (!redis_) redis_.emplace(config_.redis);
      redis_->Call({"SET", entry_.key.text, value.text(), "PX", std::to_string(life.count())});
      complaint_.clear();
      return;
    } catch (const Error& error) {
      redis_.reset();
      if (reused) continue;
      Complain(error);
      return;
    }
  }
}

void QueryKey::Complain(const Error& error) {
  if (std::exchange(complaint_, error.cause()) == error.cause()) return;
  log::Failure("cannot refresh the key {}: {}", entry_.key.text, error.Describe());
}

}  // namespace freshet::gateway
