#include "relay/late_writes.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "relay/row_writer.h"

namespace freshet::relay {
namespace {

// Takes each record for a delete of the row that it writes.
class Undoer {
 public:
  Undoer(const Steward& steward, Sink& sink, std::function<bool(const View&)> wanted)
      : steward_(steward), sink_(sink), wanted_(std::move(wanted)) {}

  void Undo(const rd_kafka_message_t& message) try {
    arena_.Clear();
    if (!decoder_) decoder_.emplace(steward_.topic().decoding);
    const Row row =
        decoder_->Decode(kafka::KeyIn(message), kafka::ValueIn(message), arena_).event.after;
    if (row == nullptr) return;
    if (!writer_ || decoder_->revision() != revision_) {
      writer_.reset();
      plan_ = steward_.Bind(decoder_->layout());
      writer_.emplace(*plan_, decoder_->layout(), sink_, arena_);
      writer_->Choose(wanted_);
      revision_ = decoder_->revision();
    }
    writer_->Add({.event = {.op = EventOp::kDelete, .before = row}});
    writer_->Flush();
  } catch (const Error& error) {
    // The last owner could not write such a record either.
    if (error.kind() != ErrorKind::kCorrupt && error.kind() != ErrorKind::kConfig) throw;
    decoder_.reset();
    writer_.reset();
  }

 private:
  const Steward& steward_;
  Sink& sink_;
  std::function<bool(const View&)> wanted_;
  Arena arena_;
  std::optional<debezium::Decoder> decoder_;
  uint64_t revision_ = 0;  // The decoder's, when `writer_` was made.
  std::unique_ptr<const Plan> plan_;
  std::optional<RowWriter> writer_;
};

}  // namespace

void OutdoLateWrites(const Steward& steward, const TopicPlace& shared, int32_t partition,
                     Seat& seat) {
  const Checkpoint stored = seat.stored();
  const LanePlace place = LanePlace::Parse(stored.position);
  std::unique_ptr<const Plan> plan = place.next.empty() ? nullptr : steward.BindAnyhow(shared);
  if (!plan) return;
  seat.Begin(std::move(plan));

  const Topic& topic = steward.topic();
  Undoer undoer(steward, seat.sink(), [&](const View& view) {
    return !place.next.contains(shared.passes.at(topic.DefinitionOf(view.entry)));
  });
  Cluster& cluster = steward.around().cluster;
  const Partition own{topic.name, partition};
  int64_t next = INT64_MAX;
  for (const auto& [pass, offset] : place.next) next = std::min(next, offset);
  const int64_t end = next + static_cast<int64_t>(stored.ahead);
  cluster.Read({{own, std::max(next, cluster.Starts({own}).at(own))}},
               {{own, std::min(end, cluster.Ends({own}).at(own))}},
               [&](const rd_kafka_message_t& message) { undoer.Undo(message); });
  seat.Commit(stored.position, 0, stored.ahead);
  seat.sink().Drain();
}

}  // namespace freshet::relay
