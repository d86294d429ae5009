#include "gateway/reads/loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gateway/proxy/command.h"
#include "views/documents.h"

namespace freshet::gateway {
namespace {

constexpr size_t kKeysPerQuery = 256;
constexpr std::chrono::milliseconds kMostGathering{1};
constexpr size_t kAbsenceBytes = size_t{32} << 20;
constexpr size_t kRecentBytes = size_t{2} << 20;
constexpr std::chrono::milliseconds kRecentFor{250};

}  // namespace

Loaded Loaded::Failure(const Error& error) {
  return {.error = ErrorReply(fmt::format("ERR Freshet cannot load this key: {}; fix: {}",
                                          error.cause(), error.cure())),
          .schema_changed = error.kind() == ErrorKind::kSchemaChanged};
}

void WithDatabase(Source& source, std::unique_ptr<Database>& database,
                  const std::function<void(Database&)>& use) {
  for (bool reused = database != nullptr;; reused = false) {
    try {
      if (!database) database = source.Connect();
      use(*database);
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable && error.kind() != ErrorKind::kCorrupt) throw;
      database = nullptr;
      if (!reused) throw;
    }
  }
}

Loader::Loader(Source& source, Mirror& mirror, Counters& counters)
    : source_(source),
      mirror_(mirror),
      counters_(counters),
      absences_(kAbsenceBytes),
      recent_(kRecentBytes),
      offers_(mirror) {
  for (size_t i = 0; i < kConnections; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
  }
}

void Loader::Submit(Mailbox& mailbox, std::vector<Wish>& wishes) {
  std::vector<std::pair<OnLoaded, Loaded>> answered;
  size_t new_queries = 0;
  {
    const std::scoped_lock lock(mutex_);
    const size_t queued = queue_.size();
    for (Wish& wish : wishes) {
      if (wish.plan != plan_) {
        plan_ = wish.plan;
        open_.clear();
        absences_.Clear();
        recent_.Clear();
      }
      if (std::optional<Loaded> known = Recall(wish)) {
        answered.emplace_back(std::move(wish.done), std::move(*known));
      } else if (!Join(wish, mailbox)) {
        Enqueue(wish, mailbox);
      }
    }
    new_queries = queue_.size() - queued;
    // A thread that is waiting for the batch to fill will look again soon enough.
    if (gathering_ > 0 && running_ > 0 && queue_.size() == 1) new_queries = 0;
  }
  wishes.clear();
  for (; new_queries > 0; --new_queries) wake_.notify_one();
  if (answered.empty()) return;
  mailbox.Post([answered = std::move(answered)] {
    for (const auto& [done, loaded] : answered) done(loaded);
  });
}

// What can be said without a query.
std::optional<Loaded> Loader::Recall(const Wish& wish) {
  const ValueCache::Entry* entry = absences_.Find(wish.key);
  if (entry == nullptr && !wish.must_store) {
    entry = recent_.Find(wish.key);
    if (entry != nullptr && Clock::now() - entry->read_at > kRecentFor) entry = nullptr;
  }
  if (entry != nullptr && entry->sequence >= wish.good_from && entry->evictions == wish.evictions) {
    return Loaded{.value = entry->value, .sequence = entry->sequence};
  }
  if (waiting_keys_ >= kMaxWaitingKeys) {
    return Loaded::Failure({ErrorKind::kBusy, "too many reads are waiting for the database",
                            "retry, and see what `freshet status` says of Redis"});
  }
  return std::nullopt;
}

bool Loader::Join(Wish& wish, Mailbox& mailbox) {
  const auto found = places_.find(wish.key);
  if (found == places_.end()) return false;
  Query& query = *found->second.query;
  if (query.plan != wish.plan || query.ticket.value_or(UINT64_MAX) < wish.good_from) return false;
  if (!query.ticket) {
    query.store |= wish.store;
    query.urgent |= wish.must_store;
  } else if (wish.store && !query.store) {
    return false;
  }
  query.jobs[found->second.job].waiters.push_back({&mailbox, std::move(wish.done)});
  return true;
}

void Loader::Enqueue(Wish& wish, Mailbox& mailbox) {
  Query*& query = open_[wish.view];
  if (query == nullptr || query->jobs.size() == kKeysPerQuery) {
    queue_.push_back(std::make_shared<Query>(
        Query{.plan = wish.plan, .view = wish.view, .queued_at = Clock::now()}));
    query = queue_.back().get();
  }
  query->store |= wish.store;
  query->urgent |= wish.must_store;
  places_[wish.key] = {.query = query, .job = query->jobs.size()};
  query->jobs.push_back({.key = std::move(wish.key), .evictions = wish.evictions});
  query->jobs.back().waiters.push_back({&mailbox, std::move(wish.done)});
  ++waiting_keys_;
}

void Loader::Work(const std::stop_token& stop) {
  std::unique_ptr<Database> database;
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return !queue_.empty(); }) && !stop.stop_requested()) {
    // Most of a query's cost does not depend on its keys, so they gather while another one runs,
    // unless that one is slow.
    const Clock::time_point due = queue_.front()->queued_at + kMostGathering;
    if (running_ > 0 && queue_.size() == 1 && Clock::now() < due) {
      ++gathering_;
      wake_.wait_until(lock, stop, due,
                       [this] { return queue_.size() > 1 || (running_ == 0 && !queue_.empty()); });
      --gathering_;
      continue;
    }
    const std::shared_ptr<Query> query = std::move(queue_.front());
    queue_.pop_front();
    if (Query*& open = open_[query->view]; open == query.get()) open = nullptr;
    query->ticket = mirror_.ticket();
    ++running_;
    lock.unlock();
    Run(*query, database);
    lock.lock();
    --running_;
    Deliver(query);
    if (database || !query->failure) continue;
    // The database cannot be reached, and each of those that wait would take as long to find out.
    open_.clear();
    for (const std::shared_ptr<Query>& waiting : std::exchange(queue_, {})) {
      waiting->failure = query->failure;
      Deliver(waiting);
    }
  }
}

void Loader::Run(Query& query, std::unique_ptr<Database>& database) {
  const View& view = query.plan->views[query.view];
  std::vector<Key> keys(query.jobs.size());
  absl::flat_hash_map<std::string_view, Job*> jobs(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    view.pattern.Match(query.jobs[i].key, &keys[i]);
    jobs[query.jobs[i].key] = &query.jobs[i];
  }
  const auto rows = std::make_shared<RowSet>();
  try {
    WithDatabase(source_, database, [&](Database& connection) {
      rows->Clear();
      LookupView(connection, view, keys, *rows);
    });
  } catch (const Error& error) {
    query.failure = Loaded::Failure(error);
    return;
  }
  std::string key;
  // The database also returns Bob for bob. That row is another key's, and this one is absent.
  std::erase_if(rows->rows, [&](Row row) {
    key.clear();
    view.AppendKey(row, key);
    const auto found = jobs.find(key);
    if (found != jobs.end()) found->second->value = Value::FromRow(view, row);
    return found == jobs.end();
  });
  if (query.store && !rows->rows.empty()) {
    counters_.fills.fetch_add(rows->rows.size(), std::memory_order_relaxed);
    Fill fill{.plan = query.plan, .view = query.view, .ticket = *query.ticket, .rows = rows};
    query.urgent ? mirror_.Offer(std::move(fill)) : offers_.Add(std::move(fill));
  }
}

void Loader::Remember(const Query& query, const Job& job, Clock::time_point now) {
  if (query.failure || query.plan != plan_) return;
  const bool exists = job.value->exists();
  (exists ? absences_ : recent_).Erase(job.key);
  if (exists && !query.store) return;
  (exists ? recent_ : absences_)
      .Put({.key = job.key,
            .value = job.value,
            .sequence = *query.ticket,
            .read_at = now,
            .evictions = job.evictions});
}

void Loader::Deliver(const std::shared_ptr<Query>& query) {
  const Clock::time_point now = Clock::now();
  std::vector<Mailbox*> mailboxes;
  for (const Job& job : query->jobs) {
    const auto place = places_.find(job.key);
    if (place != places_.end() && place->second.query == query.get()) places_.erase(place);
    Remember(*query, job, now);
    for (const Waiter& waiter : job.waiters) {
      if (std::ranges::count(mailboxes, waiter.mailbox) == 0) mailboxes.push_back(waiter.mailbox);
    }
  }
  waiting_keys_ -= query->jobs.size();
  for (Mailbox* mailbox : mailboxes) {
    mailbox->Post([query, mailbox] {
      for (const Job& job : query->jobs) {
        const Loaded loaded =
            query->failure ? *query->failure : Loaded{job.value, query->ticket.value_or(0)};
        for (const Waiter& waiter : job.waiters) {
          if (waiter.mailbox == mailbox) waiter.done(loaded);
        }
      }
    });
  }
}

}  // namespace freshet::gateway
