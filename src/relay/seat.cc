#include "relay/seat.h"

#include "core/text.h"

namespace freshet::relay {

Seat::Seat(const Topic& topic, std::optional<int32_t> partition, const Flow::SinkOpener& open_sink,
           uint64_t process)
    : config_(topic.config), process_(process), epoch_(Hash(RandomToken())) {
  config_.part = topic.name + ":" + (partition ? std::to_string(*partition) : "all");
  sink_ = open_sink(config_);
  Reload();
}

const Checkpoint& Seat::Reload() {
  stored_ = sink_->Load().value_or(Checkpoint());
  return stored_;
}

void Seat::Take() {
  Commit(stored_.position, 0, stored_.ahead);
  sink_->Drain();
}

void Seat::Commit(std::string position, uint64_t changes, uint64_t ahead) {
  stored_.stamp = {process_, epoch_, stored_.stamp.sequence + 1};
  stored_.position = std::move(position);
  stored_.ahead = ahead;
  sink_->Commit(
      {.stamp = stored_.stamp, .position = stored_.position, .changes = changes, .ahead = ahead});
}

void Seat::Store(const TopicPlace& place) {
  Commit(place.Serialize());
  sink_->Drain();
}

const Plan& Seat::Begin(std::unique_ptr<const Plan> plan) {
  plan_ = std::move(plan);
  sink_->Begin(*plan_);
  return *plan_;
}

}  // namespace freshet::relay
