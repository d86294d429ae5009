#include "gateway/writes/queue_overlay.h"

#include "gateway/writes/stored_rows.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::seconds kReadPatience{10};

struct Snapshot {
  std::shared_ptr<const Scopes> scopes;
  Arena arena;
  Patch patch;
  Cell* key = nullptr;
};

}  // namespace

const std::shared_ptr<const Scopes>& ScopeCache::Latest() {
  const uint64_t generation = mirror_.generation();
  if (scopes_ && generation == generation_) return scopes_;
  generation_ = generation;
  std::shared_ptr<const Plan> plan = mirror_.freshness()->plan;
  if (!scopes_ || scopes_->plan != plan) scopes_ = std::make_shared<const Scopes>(std::move(plan));
  return scopes_;
}

std::string QueueOverlay::RowId(const View& view, std::string_view key) {
  values_.clear();
  view.pattern.Match(key, &values_);
  return Pack(values_);
}

bool QueueOverlay::MayHold(const View& view, std::string_view key) {
  if (behind_.configured() && !behind_.IsCurrent(worker_.now()) && Queued(view)) return true;
  if (behind_.backlog().empty()) return false;
  const Scope* const scope = scopes_.Latest()->Find(view);
  return scope == nullptr || behind_.backlog().MayHold(*scope, RowId(view, key));
}

bool QueueOverlay::Queued(const View& view) { return behind_.Concerns(*view.schema); }

void QueueOverlay::Read(const View& view, std::string_view key, std::function<void(Layer)> done) {
  const std::shared_ptr<const Scopes> scopes = scopes_.Latest();
  const Scope* const scope = scopes->Find(view);
  const auto await_queue = [&] {
    Await({.patience = kReadPatience}, [done = std::move(done)](std::string_view error) {
      done({.error = std::string(error)});
    });
  };
  if (scope == nullptr || (behind_.configured() && !behind_.IsCurrent(worker_.now())) ||
      behind_.backlog().HoldsStrangers(*scope)) {
    await_queue();
    return;
  }
  const auto snapshot = std::make_shared<Snapshot>(Snapshot{.scopes = scopes});
  const std::string_view row_id = snapshot->arena.Copy(RowId(view, key));
  const std::optional<Patch> patch = behind_.backlog().Find(*scope, row_id, snapshot->arena);
  if (!patch) {
    done({});
    return;
  }
  if (!behind_.Vouches(*patch, worker_.now())) {
    await_queue();
    return;
  }
  snapshot->patch = *patch;
  snapshot->key = snapshot->arena.Make<Cell>(view.schema->columns.size());
  Unpack(row_id, view.key_columns, snapshot->key);
  done({.apply = [snapshot, scope, &view](const ValuePtr& stored) {
    Arena& arena = snapshot->arena;
    const Row row = snapshot->patch.Over(RowOfValue(view, stored.get(), snapshot->key, arena),
                                         *scope, snapshot->key, arena);
    const ValuePtr value = row == nullptr ? Value::Absent() : Value::FromRow(view, row);
    return value->wire().empty() ? Value::Absent() : value;
  }});
}

void QueueOverlay::Flush(OnReply done) {
  Await({.stage = WriteBehind::Stage::kCommitted, .patience = kReadPatience}, std::move(done));
}

void QueueOverlay::Await(WriteBehind::Wait wait, OnReply done) {
  wait.done = [mailbox = worker_.mailbox(),
               done = std::move(done)](const std::optional<Error>& error) {
    mailbox->Post([done, reply = error ? ErrorReplyFor(*error) : std::string()] { done(reply); });
  };
  behind_.Await(std::move(wait));
}

}  // namespace freshet::gateway
