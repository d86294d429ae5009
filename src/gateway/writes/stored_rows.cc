#include "gateway/writes/stored_rows.h"

#include <algorithm>

#include "gateway/reads/stamps.h"
#include "gateway/writes/text_map.h"
#include "redis/anchors.h"
#include "sinks/sink.h"
#include "views/json.h"

namespace freshet::gateway {

Row RowOfValue(const View& view, const Value* value, Row key, Arena& arena) {
  if (value == nullptr || !value->exists()) return nullptr;
  const TableSchema& table = *view.schema;
  Cell* const row = arena.Make<Cell>(table.columns.size());
  std::fill_n(row, table.columns.size(), Cell::Null());
  for (size_t i = 0; i < value->field_count(); ++i) {
    const auto [name, text] = value->field(i);
    if (const std::optional<uint32_t> id = table.FindColumn(name)) row[*id] = Cell(text);
  }
  try {
    if (value->kind() == Value::Kind::kString) {
      json::ParseObject(value->text(), table, view.columns, arena, row);
    }
  } catch (const Error&) {
    return nullptr;
  }
  for (const uint32_t id : view.key_columns) row[id] = key[id];
  return row;
}

StoredRows::StoredRows(Source& source, ReadServices& services, const Backlog& backlog)
    : services_(services),
      backlog_(backlog),
      checkpoint_(services.config().OwnPrefix() + "checkpoint"),
      lookup_(source) {}

StoredRows::Need StoredRows::NeedOf(const ClientWrite& write) {
  if (!IsBlind(write.verb) || write.reads_row)
    return IsSettled(write) ? Need::kNothing : Need::kTrueRow;
  if (write.form == ReplyForm::kOk || write.form == ReplyForm::kOkIfApplied) return Need::kNothing;
  return write.reads_columns ? Need::kColumns : Need::kExistence;
}

// Whether the queued writes tell all that this one needs of its row.
bool StoredRows::IsSettled(const ClientWrite& write) {
  const std::optional<Patch> patch = backlog_.Find(*write.scope, write.row_id, arena_);
  if (!patch) return false;
  if (patch->deleted) return true;
  if (!patch->creates || write.reads_row) return false;
  if (IsBlind(write.verb) && !write.reads_columns) return true;
  return write.view->entry.shape == Shape::kHash && !HasHole(patch->cells, write.columns);
}

Error StoredRows::Failure() const {
  const Error& error = lookup_.failure();
  return {error.kind(), "the write was not queued, as it needs the row: " + error.cause(),
          error.cure()};
}

bool StoredRows::Trusts(const Freshness& freshness, const View& view) const {
  const std::vector<View>& views = freshness.plan->views;
  const Clock::time_point since =
      std::max(Clock::now() - services_.config().max_staleness, services_.required_as_of());
  return view.id < views.size() && &views[view.id] == &view && freshness.as_of >= since && stamp_ &&
         freshness.Vouches(*stamp_) && freshness.Current(view, 0, stamp_->sequence);
}

// Returns how many replies will come. None on a Cluster with a primary that nothing vouches for.
size_t StoredRows::AskStamps(redis::Router& redis) {
  if (!redis.cluster()) {
    redis.Send({"HGET", checkpoint_, "stamp"});
    return 1;
  }
  if (anchors_.empty()) {
    anchors_ = redis::DecodeAnchors(redis.Call({"HGET", checkpoint_, "anchors"}).Next().text);
  }
  for (const redis::Router::Node* primary : redis.Primaries()) {
    const auto on_it = [&](redis::Slot slot) { return &redis.OwnerOf(slot) == primary; };
    if (std::ranges::none_of(anchors_, on_it)) return 0;
  }
  for (const redis::Slot slot : anchors_) {
    redis.Send({"HGET", redis::AnchorKey(checkpoint_, slot), "stamp"});
  }
  return anchors_.size();
}

const std::vector<StoredRows::Found>& StoredRows::Find(redis::Router& redis,
                                                       std::span<ClientWrite* const> writes) {
  const std::shared_ptr<const Freshness> freshness = services_.mirror().freshness();
  arena_.Clear();
  loaded_.clear();
  values_.clear();
  needs_.clear();
  found_.assign(writes.size(), {.as_of = Clock::now()});
  for (const ClientWrite* write : writes) needs_.push_back(NeedOf(*write));
  if (std::ranges::all_of(needs_, [](Need need) { return need == Need::kNothing; })) return found_;
  const bool evicting = Read(redis, writes);

  const bool has_writes =
      freshness->as_of >= services_.required_as_of() && stamp_ && freshness->Vouches(*stamp_);
  std::map<const View*, std::vector<size_t>> doubtful;
  const View* view = nullptr;
  bool trusted = false;
  for (size_t i = 0; i < writes.size(); ++i) {
    if (needs_[i] == Need::kNothing) continue;
    if (std::exchange(view, writes[i]->view) != writes[i]->view)
      trusted = Trusts(*freshness, *view);
    Found& found = found_[i];
    const bool cached = found.row != nullptr;
    const bool absent = !cached && trusted && view->complete() && !freshness->building && !evicting;
    if (needs_[i] == Need::kTrueRow) {
      // While the database is away, what Redis has will do, unless it lacks a write that was taken.
      found.known = cached ? has_writes : absent;
      found.as_of = trusted ? freshness->as_of : Clock::time_point::min();
      if (!trusted || !cached) doubtful[view].push_back(i);
    } else if (!(cached ? trusted : absent) && !IsSettled(*writes[i])) {
      doubtful[view].push_back(i);
    }
  }
  for (const auto& [of, which] : doubtful) Load(*of, writes, which);
  return found_;
}

// Sets the rows and the stamp that Redis has. Returns whether a client's eviction was being undone,
// in which case a key that it lacks may have a row.
bool StoredRows::Read(redis::Router& redis, std::span<ClientWrite* const> writes) {
  const std::string notes = EvictionNotesKey(services_.config());
  std::vector<std::string> stamps(AskStamps(redis));
  redis.Send({"EXISTS", notes});
  for (size_t i = 0; i < writes.size(); ++i) {
    const char* const read = writes[i]->view->entry.shape == Shape::kHash ? "HGETALL" : "GET";
    if (needs_[i] == Need::kNothing) continue;
    redis.Send({needs_[i] == Need::kExistence ? "EXISTS" : read, writes[i]->key});
  }
  redis.Send({"EXISTS", notes});

  for (std::string& reply : stamps) reply = redis.Receive();
  stamp_ = OldestStamp(stamps);
  if (!stamp_) anchors_.clear();
  const bool evicting = redis.Expect().Next().number > 0;
  for (size_t i = 0; i < writes.size(); ++i) {
    if (needs_[i] == Need::kNothing) continue;
    const ClientWrite& write = *writes[i];
    const std::string_view reply = redis.Receive();
    if (needs_[i] != Need::kExistence) {
      const Value* const value = values_.emplace_back(Value::FromReply(reply)).get();
      found_[i].row = RowOfValue(*write.view, value, write.row, arena_);
    } else if (reply == ":1\r\n") {
      found_[i].row = write.row;
    }
  }
  return redis.Expect().Next().number > 0 || evicting;
}

void StoredRows::Load(const View& view, std::span<ClientWrite* const> writes,
                      std::span<const size_t> which) {
  const Clock::time_point start = Clock::now();
  std::vector<Key> keys;
  for (const size_t i : which) keys.push_back(KeyOf(writes[i]->row, view.key_columns));
  std::unique_ptr<RowSet> rows = lookup_.Run(view.schema, view.key_columns, std::move(keys));
  if (!rows) return;
  TextMap<Row> by_id;
  for (const Row row : loaded_.emplace_back(std::move(rows))->rows) {
    if (writes[which[0]]->scope->Passes(row)) by_id[Pack(row, view.key_columns)] = row;
  }
  for (const size_t i : which) found_[i] = {by_id[writes[i]->row_id], true, start};
}

}  // namespace freshet::gateway
