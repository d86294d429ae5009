#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "gateway/proxy/command.h"

namespace freshet::gateway {

// Tells replies from messages on a connection that may subscribe or monitor. RESP2 does not mark
// messages, and in both protocols one SUBSCRIBE is answered by a frame for each channel.
class Subscriptions {
 public:
  // A command of Role::kSubscribe is being sent, and no other is outstanding.
  void Expect(const Command& command);
  void StartMonitoring() { monitoring_ = true; }

  // Gets every frame. True unless it is the last frame of a reply.
  bool IsPush(std::string_view frame, int protocol);

  bool subscribed() const { return counts_ != decltype(counts_){}; }
  bool monitoring() const { return monitoring_; }

 private:
  enum Kind : uint8_t { kChannels, kPatterns, kShardChannels };

  // Takes note of a frame that confirms the expected command. True if more will follow.
  bool Confirm(int64_t count);

  std::array<int64_t, 3> counts_{};
  std::string expected_;      // The command's name, which its confirmations repeat.
  size_t confirmations_ = 0;  // How many are to come; 0 if they go on until none is left.
  bool monitoring_ = false;
};

}  // namespace freshet::gateway
