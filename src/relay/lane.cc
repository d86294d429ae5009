#include "relay/lane.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/kafka_source.h"
#include "core/log.h"
#include "core/text.h"
#include "pipeline/survey.h"

namespace freshet::relay {
namespace {

constexpr std::chrono::milliseconds kLongestHold{250};

Error StartAgain(const std::string& why) { return {ErrorKind::kFenced, why, "none is needed"}; }

}  // namespace

Lane::Lane(Steward& steward, int32_t partition, int64_t careful_until)
    : steward_(steward),
      topic_(steward.topic()),
      partition_(partition),
      careful_until_(careful_until),
      decoder_(topic_.decoding) {
  steward_.Settle();
  seat_ = steward_.Open(partition_);
  seat_->Take();
  // Only now: a sweep that this does not show will take the checkpoint back.
  const std::optional<TopicPlace> shared = steward_.Read();
  if (!shared) throw StartAgain("the table is being swept");
  shared_ = *shared;
  past_truncate_ = topic_.is_feed() || shared_.truncated == debezium::Moment();
  FindPlace();
  hold_until_ = next_ + static_cast<int64_t>(seat_->stored().ahead);
  committed_ = next_;
  Commit();
}

void Lane::FindPlace() {
  const Partition partition{topic_.name, partition_};
  const int64_t first = steward_.around().cluster.Starts({partition}).at(partition);
  const int64_t end = steward_.around().cluster.Ends({partition}).at(partition);
  place_ = LanePlace::Parse(seat_->stored().position);
  int64_t start = shared_.starts[partition_];
  if (start > end) start = 0;  // It is another topic of the same name.
  const std::map<std::string, int64_t> stored = std::exchange(place_.next, {});
  next_ = end;
  for (const auto& [definition, pass] : shared_.passes) {
    const auto found = stored.find(pass);
    int64_t next = found == stored.end() ? start : found->second;
    if (next < first || next > end) {
      const std::string reason =
          fmt::format("partition {} of {} has offsets {} to {}, and {} is next", partition_,
                      topic_.name, first, end, next);
      if (found != stored.end() && !Skips(next)) {
        throw Error(ErrorKind::kUnavailable, "records have been lost: " + reason,
                    fmt::format("have the table sent again and run `freshet backfill {}`, or add "
                                "\"{}\" to the source's `skip` to go on without them",
                                topic_.table, RecordName(next)));
      }
      NoteGap(reason);
      next = first;
    }
    place_.next[pass] = next;
    next_ = std::min(next_, next);
  }
}

std::string Lane::RecordName(int64_t offset) const {
  return fmt::format("{}:{}:{}", topic_.name, partition_, offset);
}

bool Lane::Skips(int64_t offset) const {
  const std::set<std::string>& skip = topic_.config.kafka_source->skip;
  return !skip.empty() && skip.contains(RecordName(offset));
}

void Lane::NoteGap(std::string reason) {
  log::Warning("table {} lacks records: {}", topic_.table, reason);
  steward_.around().exchange.CountGap(topic_.table + ": " + reason);
  if (feed_ != nullptr) {
    sink().NoteGap(*feed_, {std::move(reason)});
  } else if (topic_.is_feed()) {
    gap_ = std::move(reason);
  }
}

void Lane::Apply(int64_t offset, int64_t time_ms, debezium::Decoder::Bytes key,
                 debezium::Decoder::Bytes value) {
  if (offset < next_) return;
  behind_since_ms_ = time_ms > 0 ? time_ms : NowUs() / 1000;
  if (offset >= next_choice_ && !idle()) Commit();
  if (Skips(offset)) {
    NoteGap(fmt::format("{} is in the source's `skip`", RecordName(offset)));
    next_ = offset + 1;
    return;
  }
  const bool careful = next_ <= careful_until_;
  try {
    Write(offset, key, value);
    if (careful && writer_) writer_->Flush();
    next_ = offset + 1;
    ++records_;
    if (careful) Commit();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt || !careful) throw;
    throw Error(ErrorKind::kCorrupt,
                fmt::format("the record at offset {} of partition {} of {} cannot be used: {}",
                            offset, partition_, topic_.name, error.cause()),
                fmt::format("{}; to go on without it, add \"{}\" to the source's `skip`",
                            error.cure(), RecordName(offset)));
  }
}

debezium::Decoded Lane::Decode(debezium::Decoder::Bytes key, debezium::Decoder::Bytes value) {
  const debezium::Decoded decoded = decoder_.Decode(key, value, arena_);
  // A key alone does not say how its table's columns are written.
  if (decoder_.layout().whole || std::exchange(primed_, true)) return decoded;
  if (const auto sample = steward_.around().cluster.Newest(topic_)) {
    decoder_.Decode(sample->key, sample->value, arena_);
  }
  return decoder_.Decode(key, value, arena_);
}

void Lane::Write(int64_t offset, debezium::Decoder::Bytes key, debezium::Decoder::Bytes value) {
  debezium::Decoded decoded = Decode(key, value);
  const bool truncate = decoded.event.op == EventOp::kTruncate;
  if (!truncate && !past_truncate_ && decoded.moment) {
    past_truncate_ = *decoded.moment >= shared_.truncated;
    if (!past_truncate_) return;
  }
  const bool reshaped = decoder_.revision() != revision_ && decoder_.layout() != layout_;
  if (reshaped || truncate) {
    Commit();  // That frees the rows.
    decoded = Decode(key, value);
    if (reshaped) {
      layout_ = decoder_.layout();
      Bind(steward_.Bind(layout_));
    }
  }
  revision_ = decoder_.revision();
  if (offset >= next_choice_) Choose(offset);
  if (truncate) {
    Truncate(decoded, offset);
    return;
  }
  const uint64_t deleted = decoded.event.op == EventOp::kDelete ? Hash(key.value_or("")) : 0;
  const bool echo = std::exchange(place_.deleted, deleted) == deleted && decoded.tombstone;
  if (echo && topic_.is_feed()) return;
  DistrustBlank(decoded);
  writer_->Add(decoded);
}

void Lane::Truncate(const debezium::Decoded& decoded, int64_t offset) {
  if (topic_.is_feed() && topic_.partitions == 1) {
    if (auto plan = feed_ == nullptr ? steward_.BindAnyhow(shared_) : nullptr)
      Bind(std::move(plan));
    if (feed_ != nullptr) sink().Append(*feed_, decoded.event);
    return;
  }
  sink().Drain();
  if (steward_.Truncate(decoded, partition_, offset)) throw StartAgain("the table was truncated");
}

// An old row of nulls and zeros is taken for real only where the log is known to have old rows.
void Lane::DistrustBlank(debezium::Decoded& decoded) {
  const Row before = decoded.event.before;
  if (place_.has_old_rows || before == nullptr) return;
  const size_t width = layout_.fields.size();
  if (!decoded.blank) {
    place_.has_old_rows = width > layout_.key.size() &&
                          std::none_of(before, before + width, std::mem_fn(&Cell::is_unknown));
    return;
  }
  Cell* const key = arena_.Make<Cell>(width);
  for (const uint32_t id : layout_.key) key[id] = before[id];
  decoded.event.before = key;
}

// A sink has one plan for life, so a new one takes over from it.
void Lane::Bind(std::unique_ptr<const Plan> plan) {
  sink().Drain();
  std::unique_ptr<Seat> seat = steward_.Open(partition_);
  if (seat->stored().stamp != seat_->stored().stamp ||
      seat->stored().position != seat_->stored().position) {
    throw StartAgain("the partition's checkpoint has changed");
  }
  if (const auto problems = seat->sink().Check(*plan); !problems.empty()) throw Combine(problems);
  steward_.Own(*plan);
  seat->Take();
  writer_.reset();
  seat_ = std::move(seat);
  const Plan& bound = seat_->Begin(std::move(plan));
  writer_.emplace(bound, layout_, sink(), arena_);
  next_choice_ = 0;
  if (bound.feeds.empty()) return;
  feed_ = &bound.feeds.front();
  if (gap_) sink().NoteGap(*feed_, {*std::exchange(gap_, {})});
}

void Lane::Choose(int64_t offset) {
  next_choice_ = INT64_MAX;
  writer_->Choose([&](const View& view) {
    const int64_t next = place_.next.at(shared_.passes.at(topic_.DefinitionOf(view.entry)));
    if (next > offset) next_choice_ = std::min(next_choice_, next);
    return next <= offset;
  });
}

void Lane::ReachEnd(int64_t offset) {
  next_ = std::max(next_, offset);
  hold_until_ = 0;
  behind_since_ms_.reset();
}

void Lane::CommitIfDue() {
  if (idle()) return;
  const bool early =
      next_ < hold_until_ || (behind_since_ms_ && Clock::now() - committed_at_ < kLongestHold &&
                              static_cast<size_t>(next_ - committed_) < sink().preferred_writes());
  if (!early || arena_.used_bytes() > Batch::kWholeBytes) Commit();
}

void Lane::Commit() {
  if (writer_) writer_->Flush();
  for (auto& [pass, next] : place_.next) next = std::max(next, next_);
  seat_->Commit(place_.Serialize(), static_cast<uint64_t>(next_ - committed_),
                static_cast<uint64_t>(std::max<int64_t>(hold_until_ - next_, 0)));
  steward_.around().exchange.CountChanges(std::exchange(records_, 0));
  committed_ = next_;
  committed_at_ = Clock::now();
  arena_.Clear();
}

}  // namespace freshet::relay
