#include "relay/steward.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "pipeline/survey.h"
#include "relay/late_writes.h"

namespace freshet::relay {
namespace {

// A sweep commits after each page of keys.
constexpr std::chrono::seconds kAbandonedAfter{10};
constexpr int kMostTakeovers = 200;
// The search sink has given up on a request by this long after it last held its checkpoint.
constexpr std::chrono::seconds kLatestWrite{60};

Error Sweeping() {
  return {ErrorKind::kBusy, "another process is removing the table's keys", "none is needed"};
}

bool Names(const TopicPlace& place, const std::set<std::string>& definitions) {
  return std::ranges::equal(place.passes, definitions, {},
                            [](const auto& pass) { return pass.first; });
}

bool HasGrown(const TopicPlace& place, const Topic& topic) {
  return place.partitions != 0 && place.partitions < topic.partitions;
}

// Calls `visit` with each page of the keys that match, until it returns false.
void ScanMatches(Sink& sink, const PatternIndex& patterns,
                 const std::function<bool(const std::vector<std::string>&)>& visit) {
  std::string cursor;
  for (bool more = patterns.size() > 0; more;) {
    std::vector<std::string> keys = sink.ScanKeys(patterns.CommonPrefix(), cursor);
    std::erase_if(keys, [&](const auto& key) { return patterns.Find(key) == PatternIndex::kNone; });
    more = visit(keys) && !cursor.empty();
  }
}

}  // namespace

std::unique_ptr<Seat> Steward::Open(std::optional<int32_t> partition) const {
  return std::make_unique<Seat>(topic_, partition, around_.open_sink, around_.process);
}

std::unique_ptr<Seat> Steward::OpenIdle() const {
  std::unique_ptr<Seat> seat = Open(std::nullopt);
  if (TopicPlace::Parse(seat->stored().position).sweeping) throw Sweeping();
  return seat;
}

const Checkpoint& Steward::Watch() {
  std::unique_ptr<Seat> seat = std::move(watcher_);  // It is of no use after a throw.
  if (seat) {
    seat->Reload();
  } else {
    seat = Open(std::nullopt);
  }
  watcher_ = std::move(seat);
  return watcher_->stored();
}

std::optional<TopicPlace> Steward::Read() {
  TopicPlace place = TopicPlace::Parse(Watch().position);
  const bool settled = !place.sweeping && Names(place, topic_.Definitions()) &&
                       place.partitions >= topic_.partitions &&
                       place.gap >= around_.gaps.Of(topic_.name).last;
  return settled ? std::optional(std::move(place)) : std::nullopt;
}

bool Steward::Covers(const TopicPlace& shared, std::string_view position, int64_t end) {
  const LanePlace place = LanePlace::Parse(position);
  return std::ranges::all_of(shared.passes, [&](const auto& pass) {
    const auto next = place.next.find(pass.second);
    return next != place.next.end() && next->second >= end;
  });
}

std::unique_ptr<const Plan> Steward::Bind(const debezium::Layout& layout) const {
  return topic_.Bind(layout, [this]() -> std::optional<debezium::Layout> {
    if (const auto sample = around_.cluster.Newest(topic_)) return sample->layout;
    return std::nullopt;
  });
}

std::unique_ptr<const Plan> Steward::BindAnyhow(const TopicPlace& place) const {
  using debezium::decoding::Encoding;
  if (const auto sample = around_.cluster.Newest(topic_)) return Bind(sample->layout);
  if (place.key.empty()) return nullptr;
  debezium::Layout layout;
  for (const auto& [column, integer] : place.key) {
    layout.key.push_back(static_cast<uint32_t>(layout.fields.size()));
    layout.fields.push_back({column, integer ? Encoding::kInteger : Encoding::kText});
  }
  return Bind(layout);
}

void Steward::Settle() {
  if (Read()) {
    settled_ = true;
    return;
  }
  const std::unique_ptr<Seat> seat = Open(std::nullopt);
  const Stamp stamp = seat->stored().stamp;
  TopicPlace place = TopicPlace::Parse(seat->stored().position);
  const std::set<std::string> definitions = topic_.Definitions();
  if (place.sweeping && stamp.leader != around_.process) {
    if (std::exchange(sweeper_, stamp) != stamp) sweeper_seen_at_ = Clock::now();
    if (Clock::now() - sweeper_seen_at_ < kAbandonedAfter) throw Sweeping();
  }
  const Gaps gaps = around_.gaps.Of(topic_.name);
  const bool cut = place.gap < gaps.cut && !topic_.is_feed();
  const auto cut_partitions = static_cast<int32_t>(cut ? gaps.starts.size() : 0);
  RequireSettleable(place, cut_partitions >= topic_.partitions);
  if (cut) {
    place.starts = gaps.starts;
    place.passes.clear();
  }
  const bool sweep = place.sweeping || !Names(place, definitions);
  if (sweep || place.gap < gaps.last || place.partitions < topic_.partitions) {
    seat->Take();
    if (place.gap < gaps.last) {
      place.gap = gaps.last;
      NoteGap(gaps.reason, *seat, place);
    } else if (HasGrown(place, topic_)) {
      NoteGap("its topic was given more partitions, and a key's events may be out of order", *seat,
              place);
    }
    place.partitions = std::max({place.partitions, topic_.partitions, cut_partitions});
    if (sweep) {
      Sweep(*seat, place, [&](const Progress& keys) {
        // An index that was restored from a snapshot may be all that has the oldest rows.
        if (!cut && is_search() && keys.definition.empty()) return IsWhole();
        return cut || !definitions.contains(keys.definition);
      });
    } else {
      seat->Store(place);
    }
  }
  settled_ = true;
}

void Steward::RequireSettleable(const TopicPlace& place, bool starts_over) {
  const std::set<std::string> definitions = topic_.Definitions();
  // Otherwise each would undo the other's work for ever.
  if (settled_ && !place.passes.empty() && !Names(place, definitions)) {
    throw Error(
        ErrorKind::kConfig,
        fmt::format("another process has started with other entries for `{}`", topic_.table),
        "restart this one with the same config");
  }
  const auto known = [&](const auto& pass) { return definitions.contains(pass.first); };
  const auto kept = static_cast<size_t>(std::ranges::count_if(place.passes, known));
  if (kept < place.passes.size() && kept < definitions.size() && !IsWhole()) {
    throw Error(
        ErrorKind::kConfig,
        fmt::format("an entry for `{}` has changed, and the oldest records of {} have expired",
                    topic_.table, topic_.name),
        fmt::format("undo the change; or have the table sent again, and run `freshet backfill {}` "
                    "to make its keys from the records that are left",
                    topic_.table));
  }
  if (HasGrown(place, topic_) && !starts_over && !topic_.is_feed()) {
    throw Error(
        ErrorKind::kConfig,
        fmt::format("{} was given more partitions, so a key's records lie in two, in no order",
                    topic_.name),
        fmt::format("make the topic anew, have the table sent again, and run `freshet backfill "
                    "{}`; if Freshet writes it, a snapshot is on its way",
                    topic_.table));
  }
}

void Steward::NoteGap(const std::string& reason, Seat& seat, const TopicPlace& place) const {
  log::Warning("table {}: its topic lacks records: {}", topic_.table, reason);
  around_.exchange.CountGap(topic_.table + ": " + reason);
  if (!topic_.is_feed()) return;
  if (auto plan = BindAnyhow(place)) {
    const View& feed = seat.Begin(std::move(plan)).feeds.front();
    seat.sink().NoteGap(feed, {reason});
  }
}

void Steward::Sweep(Seat& seat, TopicPlace place,
                    const std::function<bool(const Progress&)>& doomed) {
  Sink& sink = seat.sink();
  const std::set<std::string> definitions = topic_.Definitions();
  Checkpoint stored = seat.stored();
  PatternIndex patterns;
  bool keys_changed = false;
  for (const ProgressOf kind : {ProgressOf::kView, ProgressOf::kRule}) {
    for (auto& [pattern, progress] : stored.Of(kind)) {
      if (!progress.sweep && !doomed(progress)) continue;
      // The keys of a rule that has been removed are the application's.
      if (kind == ProgressOf::kRule && !definitions.contains(progress.definition)) continue;
      keys_changed |= !progress.definition.empty() && !definitions.contains(progress.definition);
      progress = {.definition = progress.definition, .sweep = true};
      sink.SetProgress(kind, pattern, &progress);
      patterns.Add(KeyPattern::FromText(pattern));
      place.passes.erase(progress.definition);
    }
  }
  std::erase_if(place.passes, [&](const auto& pass) { return !definitions.contains(pass.first); });
  for (const std::string& definition : definitions) {
    place.passes.try_emplace(definition, topic_.is_feed() ? definition : RandomToken());
  }
  place.sweeping = true;
  seat.Store(place);

  StopPartitions(place, keys_changed);
  RemoveKeys(seat, place, patterns);
  for (const ProgressOf kind : {ProgressOf::kView, ProgressOf::kRule}) {
    for (const auto& [pattern, progress] : stored.Of(kind)) {
      const Progress kept{.definition = progress.definition, .ready = true};
      sink.SetProgress(kind, pattern, definitions.contains(kept.definition) ? &kept : nullptr);
    }
  }
  place.sweeping = false;
  seat.Store(place);
}

// With `keys_changed`, the last owners may have written under keys that no entry gives now.
void Steward::StopPartitions(const TopicPlace& place, bool keys_changed) {
  bool must_wait = false;
  for (int32_t partition = 0, tries = 1; partition < topic_.partitions; ++tries) {
    try {
      const std::unique_ptr<Seat> seat = Open(partition);
      seat->Take();
      const bool writing = is_search() && seat->stored().ahead > 0;
      must_wait |= writing && keys_changed;
      if (writing && !keys_changed) OutdoLateWrites(*this, place, partition, *seat);
      around_.exchange.ReportAlive();
      ++partition;
      tries = 0;
    } catch (const Error& error) {
      // Its owner committed first.
      const bool raced = error.kind() == ErrorKind::kFenced || error.kind() == ErrorKind::kSinkLost;
      if (!raced || tries == kMostTakeovers) throw;
    }
  }
  if (must_wait && !late_writes_end_) late_writes_end_ = Clock::now() + kLatestWrite;
  if (must_wait && Clock::now() < *late_writes_end_) {
    throw Error(
        ErrorKind::kBusy,
        fmt::format("writes under the last entries for `{}` may still reach the search server",
                    topic_.table),
        "none is needed: the rebuild begins within a minute");
  }
  late_writes_end_.reset();
}

void Steward::RemoveKeys(Seat& seat, const TopicPlace& place, const PatternIndex& patterns) const {
  if (patterns.size() == 0) return;
  // An index is found by its entry. In Redis that may be gone, and the key is enough.
  if (topic_.config.sink != SinkKind::kRedis) {
    if (auto plan = BindAnyhow(place)) seat.Begin(std::move(plan));
  }
  log::Info("table {}: removing the keys that came from {}", topic_.table, topic_.name);
  around_.exchange.CountRebuild(topic_.table);
  ScanMatches(seat.sink(), patterns, [&](const std::vector<std::string>& keys) {
    for (const std::string& key : keys) seat.sink().Remove(key);
    seat.Commit(place.Serialize());
    around_.exchange.ReportAlive();
    return true;
  });
  seat.sink().Expose();
}

std::vector<Error> Steward::Trespasses(const Plan& plan, Seat& seat) const {
  // The other sinks tell what is theirs by themselves.
  if (topic_.config.sink != SinkKind::kRedis) return {};
  std::set<std::string> known = owned_;
  for (const auto& [pattern, progress] : seat.stored().views) known.insert(pattern);
  PatternIndex ours;
  for (const std::string& pattern : known) ours.Add(KeyPattern::FromText(pattern));
  std::vector<Error> problems;
  for (const View& view : plan.views) {
    if (view.entry.adopt || known.contains(view.pattern.text())) continue;
    PatternIndex claimed;
    claimed.Add(view.pattern);
    ScanMatches(seat.sink(), claimed, [&](const std::vector<std::string>& keys) {
      around_.exchange.ReportAlive();
      const auto foreign = std::ranges::find_if(
          keys, [&](const std::string& key) { return ours.Find(key) == PatternIndex::kNone; });
      if (foreign == keys.end()) return true;
      problems.push_back(topic_.config.ErrorAt(
          view.entry.key.line,
          fmt::format("Redis already has keys that this entry would own, such as `{}`",
                      Printable(foreign->substr(0, 200))),
          "choose another `key`, or add `adopt: true` to let Freshet overwrite and delete them"));
      return false;
    });
  }
  // They may be those of a process that has started meanwhile.
  const Stamp stamp = seat.stored().stamp;
  if (!problems.empty() && Open(std::nullopt)->stored().stamp != stamp) {
    throw Error(ErrorKind::kFenced, "another process has started meanwhile", "none is needed");
  }
  return problems;
}

void Steward::Own(const Plan& plan) {
  std::map<std::string, bool> key;
  for (const uint32_t id : plan.tables[0]->key) {
    const Column& column = plan.tables[0]->columns[id];
    key[column.name] = column.kind == ValueKind::kInteger;
  }
  const Checkpoint& seen = Watch();
  const auto all_in = [](const std::vector<View>& views, const auto& progress) {
    return std::ranges::all_of(
        views, [&](const View& view) { return progress.contains(view.pattern.text()); });
  };
  // The topic's checkpoint names the indexes, so that it is lost with one, and a sweep follows.
  const bool attach = is_search() && owned_.empty();
  if (attach || TopicPlace::Parse(seen.position).key.empty() || !all_in(plan.views, seen.views) ||
      !all_in(plan.rules, seen.rules)) {
    const std::unique_ptr<Seat> seat = OpenIdle();
    if (const auto problems = Trespasses(plan, *seat); !problems.empty()) throw Combine(problems);
    seat->Take();
    if (is_search()) seat->sink().Begin(plan);
    for (const std::vector<View>* views : {&plan.views, &plan.rules}) {
      for (const View& view : *views) {
        const Progress progress{.definition = topic_.DefinitionOf(view.entry), .ready = true};
        seat->sink().SetProgress(view.is_rule() ? ProgressOf::kRule : ProgressOf::kView,
                                 view.pattern.text(), &progress);
      }
    }
    TopicPlace place = TopicPlace::Parse(seat->stored().position);
    place.key = std::move(key);
    seat->Store(place);
  }
  for (const View& view : plan.views) owned_.insert(view.pattern.text());
}

bool Steward::Truncate(const debezium::Decoded& truncate, int32_t partition, int64_t offset) {
  const std::unique_ptr<Seat> seat = OpenIdle();
  TopicPlace place = TopicPlace::Parse(seat->stored().position);
  // With one partition, its order is all that counts. With more, each may have a copy.
  if (topic_.partitions > 1) {
    if (!truncate.moment || truncate.moment->time_ns == 0) {
      throw Error(ErrorKind::kCorrupt, "it is a truncate with no time to order other partitions by",
                  "send Debezium's whole envelope");
    }
    if (*truncate.moment <= place.truncated) return false;
    place.truncated = *truncate.moment;
  }
  seat->Take();
  if (!topic_.is_feed()) {
    place.starts[partition] = offset + 1;
    place.passes.clear();
    Sweep(*seat, place, [](const Progress&) { return true; });
    return true;
  }
  if (auto plan = BindAnyhow(place)) {
    const View& feed = seat->Begin(std::move(plan)).feeds.front();
    seat->sink().Append(feed, truncate.event);
    seat->sink().NoteGap(feed, {"a truncate is in no order with the topic's other partitions"});
  }
  seat->Store(place);
  return false;
}

bool Steward::IsWhole() {
  TopicPlace place = TopicPlace::Parse(Watch().position);
  return std::ranges::all_of(around_.cluster.Starts(PartitionsOf(topic_)), [&](const auto& first) {
    return first.second <= place.starts[first.first.second];
  });
}

void Steward::Refill() {
  if (topic_.is_feed()) return;
  const std::unique_ptr<Seat> seat = OpenIdle();
  TopicPlace place = TopicPlace::Parse(seat->stored().position);
  place.passes.clear();
  // The topic may have been made anew. A truncate that it still has is met again.
  const Gaps gaps = around_.gaps.Of(topic_.name);
  place.starts = gaps.starts;
  place.gap = gaps.last;
  place.partitions = topic_.partitions;
  seat->Take();
  Sweep(*seat, place, [](const Progress&) { return true; });
}

std::vector<std::string> Steward::Installed(bool remove) {
  if (topic_.config.sink != SinkKind::kRedis) return {};
  const std::unique_ptr<Seat> seat = Open(std::nullopt);
  std::vector<std::string> patterns;
  for (const auto& [pattern, progress] : seat->stored().views) patterns.push_back(pattern);
  if (!remove || TopicPlace::Parse(seat->stored().position) == TopicPlace()) return patterns;
  topic_.config.keys.clear();
  topic_.config.invalidate.clear();
  seat->Take();
  Sweep(*seat, {}, [](const Progress&) { return true; });
  return patterns;
}

}  // namespace freshet::relay
