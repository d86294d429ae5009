#pragma once

#include <string_view>

#include "gateway/proxy/handler.h"

namespace freshet::gateway {

class Upstream;

// Redis's protected mode turns away clients of other machines while the default user needs no
// password. It cannot do that for those of a gateway beside it, which it sees at the gateway's
// address, so the gateway does. For one loop.
class ProtectedMode {
 public:
  explicit ProtectedMode(Upstream& upstream) : upstream_(upstream) {}

  // Calls `done`, perhaps at once, with nothing if Redis would let another machine connect, and
  // else with an error reply. While Redis is down its last answer stands.
  void Screen(OnReply done);

 private:
  enum class Finding : uint8_t { kUnknown, kPassword, kOff, kOn };

  void AskSetting(OnReply done);
  std::string_view Refusal() const;

  Upstream& upstream_;
  Finding finding_ = Finding::kUnknown;
};

}  // namespace freshet::gateway
