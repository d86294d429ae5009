#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/time.h"
#include "relay/row_writer.h"
#include "relay/steward.h"

namespace freshet::relay {

// One partition on its way into the sink. Its offsets are in a checkpoint of its own, stored with
// its writes and on condition that nobody else has committed there. So whatever the group believes,
// a record is never applied over a later one. Of no use after a throw.
class Lane {
 public:
  // Takes the checkpoint. Up to `careful_until` it commits each record by itself, so that one which
  // cannot be used is named.
  Lane(Steward& steward, int32_t partition, int64_t careful_until);

  // Where to read from.
  int64_t next() const { return next_; }
  const std::string& position() const { return seat_->stored().position; }
  Sink& sink() { return seat_->sink(); }

  void Apply(int64_t offset, int64_t time_ms, debezium::Decoder::Bytes key,
             debezium::Decoder::Bytes value);
  // The partition has nothing more before `offset`, and for now nothing after it.
  void ReachEnd(int64_t offset);

  // Both commit what it has been given; the second unless it is better to wait for more.
  void Commit();
  void CommitIfDue();
  bool idle() const { return next_ == committed_; }
  // The time of its last record by the wall clock, unless it has reached the end since.
  std::optional<int64_t> behind_since_ms() const { return behind_since_ms_; }

 private:
  void FindPlace();
  bool Skips(int64_t offset) const;
  std::string RecordName(int64_t offset) const;
  debezium::Decoded Decode(debezium::Decoder::Bytes key, debezium::Decoder::Bytes value);
  void Write(int64_t offset, debezium::Decoder::Bytes key, debezium::Decoder::Bytes value);
  void Truncate(const debezium::Decoded& decoded, int64_t offset);
  void DistrustBlank(debezium::Decoded& decoded);
  void Bind(std::unique_ptr<const Plan> plan);
  void Choose(int64_t offset);
  void NoteGap(std::string reason);

  Steward& steward_;
  const Topic& topic_;
  const int32_t partition_;
  const int64_t careful_until_;
  TopicPlace shared_;
  LanePlace place_;
  std::unique_ptr<Seat> seat_;
  Arena arena_;
  debezium::Decoder decoder_;
  uint64_t revision_ = 0;
  debezium::Layout layout_;  // What `writer_` was made for.
  std::optional<RowWriter> writer_;
  const View* feed_ = nullptr;
  std::optional<std::string> gap_;  // For the feed, once there is one.

  int64_t next_ = 0;
  int64_t committed_ = 0;
  uint64_t records_ = 0;             // Since the last commit.
  int64_t next_choice_ = INT64_MAX;  // Where a further pass joins in.
  int64_t hold_until_ = 0;           // The sink may hold parts of the records before this.
  bool past_truncate_ = false;
  bool primed_ = false;
  Clock::time_point committed_at_;
  std::optional<int64_t> behind_since_ms_ = NowUs() / 1000;
};

}  // namespace freshet::relay
