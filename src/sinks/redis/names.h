#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/config.h"
#include "redis/slots.h"

namespace freshet::redis {

// The keys and channels that a deployment uses for itself.
class Names {
 public:
  explicit Names(const Config& config)
      : prefix_(config.OwnPrefix()),
        database_(config.redis.database),
        part_(config.part.empty() ? "" : ":" + config.part) {}

  const std::string& prefix() const { return prefix_; }
  std::string Checkpoint() const { return prefix_ + "checkpoint" + part_; }
  // On a Cluster they share the checkpoint's slot, and so are committed in one step with it.
  std::string LinksPrefix(bool cluster) const {
    return (prefix_ + "links:").append(cluster ? TagOf(SlotOf(Checkpoint())) : "");
  }
  std::string Probe() const { return prefix_ + "probe"; }

  // Channels are shared by all of a server's databases, and keys are not.
  std::string ControlChannel() const { return prefix_ + "control:" + database_; }
  std::string ProcessChannel(uint64_t id) const {
    return prefix_ + "process:" + std::to_string(id);
  }
  std::string ReplyPrefix() const { return prefix_ + "reply:"; }

 private:
  std::string prefix_;
  std::string database_;
  std::string part_;
};

}  // namespace freshet::redis
