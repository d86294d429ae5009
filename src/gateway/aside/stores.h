#pragma once

#include <chrono>
#include <random>
#include <span>
#include <vector>

#include "gateway/aside/context.h"

namespace freshet::gateway::aside {

// Stores what one loop's clients have loaded, if their leases allow it. Requests have begun, and
// the writes and fills point into them.
class Stores {
 public:
  explicit Stores(Context& context) : context_(context) {}

  // SET and its kin. A value that is dropped gets the reply of one that is stored.
  void Set(Request& request, std::vector<PlainWrite> writes);
  // The same for writes that are known to be allowed. `done` gets the script's reply.
  void EndLoads(std::vector<PlainWrite> writes, OnReply done);

  void Fill(Request& request, std::vector<LeasedFill> fills);

  // To be called before and after `key` is written, so that no near cache outlives the write.
  void Evict(std::string_view key);

 private:
  void Unlink(std::string_view key);
  void SendFills(Request& request, std::vector<LeasedFill> fills);
  void FinishFills(Request& request, std::span<const LeasedFill> fills, std::string_view reply);
  // Takes up to a tenth off, so that keys that were filled together do not expire together.
  std::chrono::milliseconds Jitter(std::chrono::milliseconds ttl);

  Context& context_;
  std::minstd_rand random_{std::random_device{}()};
};

}  // namespace freshet::gateway::aside
