#include "sinks/kurrentdb/recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "config/kurrentdb.h"
#include "core/text.h"
#include "core/time.h"
#include "sinks/kurrentdb/names.h"
#include "views/json.h"

namespace freshet::kurrentdb {
namespace {

// In the order of EventOp.
constexpr std::array<std::string_view, 5> kEventTypes{"Snapshot", "Insert", "Update", "Delete",
                                                      "Truncate"};

}  // namespace

Recorder::Feed::Feed(const Config& config, const View& feed, Counts::Table& table_counts)
    : view(feed),
      counts(table_counts),
      encoder(config, feed,
              {.prefix = config.name,
               .key_schemas = config.kurrentdb->schemas,
               .value_schemas = config.kurrentdb->schemas}),
      stream_prefix(StreamPrefix(feed.schema->name)) {}

Recorder::Recorder(const Config& config, Counts& counts)
    : config_(config), counts_(counts), token_(RandomToken()) {}

Recorder::Feed& Recorder::FeedOf(const View& view) {
  if (view.id >= feeds_.size()) feeds_.resize(view.id + 1);
  std::unique_ptr<Feed>& feed = feeds_[view.id];
  if (!feed) feed = std::make_unique<Feed>(config_, view, counts_.tables[view.schema->name]);
  return *feed;
}

void Recorder::Add(const View& feed, const Event& event) {
  if (event.Moves(feed.schema->key)) {
    AddToStream(FeedOf(feed), event.AsDelete());
    AddToStream(FeedOf(feed), event.AsInsert());
  } else {
    AddToStream(FeedOf(feed), event);
  }
}

void Recorder::AddToStream(Feed& feed, const Event& event) {
  const Row row = event.after != nullptr ? event.after : event.before;
  Record& record = records_.emplace_back();
  record.table = arena_.Copy(feed.view.schema->name);
  record.is_read = event.origin == nullptr;
  record.may_be_first = event.op == EventOp::kSnapshot || event.op == EventOp::kInsert;
  record.is_barrier = event.op == EventOp::kTruncate;
  if (!record.is_read) ++feed.counts.changes;
  record.mark = {counts_.generation, feed.counts.changes, StateOf(feed, event)};
  record.event.type = kEventTypes.at(static_cast<size_t>(event.op));
  record.event.metadata = Metadata(event.origin, record.mark);

  text_ = feed.stream_prefix;
  if (row == nullptr) {
    text_ += kTruncations;
  } else {
    AppendStreamKey(*feed.view.schema, row, text_);
  }
  record.stream = arena_.Copy(text_);

  if (record.is_read) {
    fmt::format_to(std::back_inserter(text_), "\n{} {}", token_, ++reads_);
  } else {
    fmt::format_to(std::back_inserter(text_), "\n{} {} {}", counts_.generation, feed.counts.changes,
                   event.origin->id);
  }
  record.event.id = UuidFor(text_);
  if (record.is_barrier) feed.counts.era = record.event.id[0];

  text_ = R"({"key":)";
  if (row == nullptr) {
    text_ += "null";
  } else {
    feed.encoder.AppendKey(row, text_);
  }
  text_ += R"(,"value":)";
  feed.encoder.AppendValue(event, text_);
  text_ += '}';
  record.event.data = arena_.Copy(text_);
}

uint64_t Recorder::StateOf(const Feed& feed, const Event& event) {
  if (event.after != nullptr && HasHole(event.after, feed.view.columns)) return 0;
  text_.clear();
  fmt::format_to(std::back_inserter(text_), "{} {} ", feed.counts.era, feed.view.definition);
  if (event.after != nullptr) AppendPacked(event.after, feed.view.columns, text_);
  return Hash(text_);
}

std::string_view Recorder::Metadata(const Origin* origin, const Mark& mark) {
  text_ = "{";
  if (origin != nullptr && !origin->id.empty()) {
    text_ += R"("$correlationId":)";
    json::AppendString(origin->id, text_);
    text_ += ',';
  }
  mark.AppendMember(text_);
  text_ += '}';
  return arena_.Copy(text_);
}

// Never taken for a repeat: a replay cuts its batches elsewhere, so its gap may stand for more.
void Recorder::AddGap(std::string_view table, const Gap& gap) {
  Counts::Table& counts = counts_.tables[std::string(table)];
  Record& record = records_.emplace_back();
  record.table = arena_.Copy(table);
  record.stream = arena_.Copy(GapStreamName(config_, table));
  record.mark = {counts_.generation, counts.changes};
  record.is_read = true;
  record.is_barrier = gap.snapshot_follows;
  const std::string data = fmt::format(
      R"({{"version":1,"table":{},"reason":{},"snapshot_follows":{},"ts_ms":{}}})",
      json::Quoted(table), json::Quoted(gap.reason), gap.snapshot_follows, NowUs() / 1000);
  record.event = {.id = UuidFor(fmt::format("{} {}", token_, ++reads_)),
                  .type = "Gap",
                  .data = arena_.Copy(data),
                  .metadata = Metadata(nullptr, record.mark)};
  if (gap.snapshot_follows) counts.era = record.event.id[0];
}

void Recorder::Clear() {
  records_.clear();
  arena_.Clear();
}

}  // namespace freshet::kurrentdb
