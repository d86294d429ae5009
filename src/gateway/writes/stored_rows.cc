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
    : source_(source),
      services_(services),
      backlog_(backlog),
      checkpoint_(services.config().OwnPrefix() + "checkpoint") {}

StoredRows::Need StoredRows::NeedOf(const ClientWrite& write) {
  if (IsBlind(write.verb) && !write.reads_row) {
    if (write.form == ReplyForm::kOk || write.form == ReplyForm::kOkIfApplied)
      return Need::kNothing;
    return write.reads_columns ? Need::kCached : Need::kExistence;
  }
  const std::optional<Patch> patch = backlog_.Find(*write.scope, write.row_id, rows_.arena);
  const bool one_column = Adds(write.verb) || write.verb == Verb::kSetIfNull;
  const bool settled = patch && (patch->deleted || (one_column && patch->creates &&
                                                    !patch->cells[write.columns[0]].is_hole()));
  return settled ? Need::kNothing : Need::kTrueRow;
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
  rows_.Clear();
  values_.clear();
  needs_.clear();
  found_.assign(writes.size(), {.as_of = Clock::now()});
  for (const ClientWrite* write : writes) needs_.push_back(NeedOf(*write));
  const bool exact = std::ranges::count(needs_, Need::kTrueRow) > 0;
  const size_t stamps = exact ? AskStamps(redis) : 0;
  for (size_t i = 0; i < writes.size(); ++i) {
    const char* const read = writes[i]->view->entry.shape == Shape::kHash ? "HGETALL" : "GET";
    if (needs_[i] == Need::kNothing) continue;
    redis.Send({needs_[i] == Need::kExistence ? "EXISTS" : read, writes[i]->key});
  }
  if (exact) redis.Send({"EXISTS", EvictionNotesKey(services_.config())});
  if (exact) {
    std::vector<std::string> replies(stamps);
    for (std::string& reply : replies) reply = redis.Receive();
    stamp_ = OldestStamp(replies);
    if (!stamp_) anchors_.clear();
  }

  std::map<const View*, std::vector<size_t>> doubtful;
  for (size_t i = 0; i < writes.size(); ++i) {
    if (needs_[i] == Need::kNothing) continue;
    const ClientWrite& write = *writes[i];
    const std::string_view reply = redis.Receive();
    if (needs_[i] == Need::kExistence) {
      if (reply == ":1\r\n") found_[i].row = write.row;
      continue;
    }
    const Value* const value = values_.emplace_back(Value::FromReply(reply)).get();
    const Row row = found_[i].row = RowOfValue(*write.view, value, write.row, rows_.arena);
    if (needs_[i] == Need::kCached) continue;
    // While the database is away, what Redis has will do, unless it lacks a write that was taken.
    const bool trusted = Trusts(*freshness, *write.view);
    const bool has_writes =
        freshness->as_of >= services_.required_as_of() && stamp_ && freshness->Vouches(*stamp_);
    found_[i].known = row != nullptr ? has_writes : trusted && write.view->complete();
    found_[i].as_of = trusted ? freshness->as_of : Clock::time_point::min();
    if (!trusted || row == nullptr) doubtful[write.view].push_back(i);
  }
  // While a client's eviction is being undone, a key that Redis lacks may have a row.
  const bool evicting = exact && redis.Expect().Next().number > 0;
  for (const auto& [view, which] : doubtful) {
    for (const size_t i : which) found_[i].known &= !evicting || found_[i].row != nullptr;
    Load(*view, writes, which);
  }
  return found_;
}

void StoredRows::Load(const View& view, std::span<ClientWrite* const> writes,
                      std::span<const size_t> which) {
  constexpr std::chrono::milliseconds kRest{500};
  if (failure_ && Clock::now() < failed_at_ + kRest) return;
  const Clock::time_point start = Clock::now();
  std::vector<Key> keys;
  for (const size_t i : which) keys.push_back(KeyOf(writes[i]->row, view.key_columns));
  try {
    WithDatabase(source_, database_, [&](Database& database) {
      rows_.rows.clear();
      database.Lookup(*view.schema, view.key_columns, keys, rows_);
    });
  } catch (const Error& error) {
    failure_ = error;
    failed_at_ = Clock::now();
    return;
  }
  TextMap<Row> by_id;
  for (const Row row : rows_.rows) {
    if (writes[which[0]]->scope->Passes(row)) by_id[Pack(row, view.key_columns)] = row;
  }
  for (const size_t i : which) found_[i] = {by_id[writes[i]->row_id], true, start};
}

}  // namespace freshet::gateway
