#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "pipeline/flow.h"
#include "relay/place.h"
#include "relay/topic.h"

namespace freshet::relay {

// A sink with the checkpoint of one partition, or of a whole topic. The first commit takes it from
// whoever had it, and fails if they have committed since it was loaded.
class Seat {
 public:
  // Loads the checkpoint, and changes nothing. `process` is Flow::id().
  Seat(const Topic& topic, std::optional<int32_t> partition, const Flow::SinkOpener& open_sink,
       uint64_t process);
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;

  Sink& sink() { return *sink_; }
  // As loaded, but for the stamp, position and `ahead` of later commits.
  const Checkpoint& stored() const { return stored_; }

  // For a seat that only watches.
  const Checkpoint& Reload();

  // The first commit. It waits, and leaves the position as it was.
  void Take();

  // As Sink::Commit.
  void Commit(std::string position, uint64_t changes = 0, uint64_t ahead = 0);

  // The same for the checkpoint of a whole topic, and it waits.
  void Store(const TopicPlace& place);
  // Sink::Begin. The plan lives as long as the sink.
  const Plan& Begin(std::unique_ptr<const Plan> plan);

 private:
  Config config_;
  std::unique_ptr<const Plan> plan_;
  std::unique_ptr<Sink> sink_;
  Checkpoint stored_;
  uint64_t process_;
  uint64_t epoch_;
};

}  // namespace freshet::relay
