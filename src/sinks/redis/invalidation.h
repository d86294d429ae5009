#pragma once

#include <string>
#include <string_view>

#include "redis/aside_keys.h"
#include "redis/resp.h"
#include "sinks/redis/chain.h"
#include "views/view.h"

namespace freshet::redis {

// Ends the lives of keys that applications fill under `invalidate` rules.
class Invalidation {
 public:
  // `own_prefix` is Config::OwnPrefix().
  Invalidation(const std::string& own_prefix, bool cluster)
      : cluster_(cluster), names_(own_prefix, [cluster] { return cluster; }) {}

  // From the reply to HGETALL of the checkpoint.
  void ReadGeneration(resp::Cursor checkpoint);
  // The caller stores it in the checkpoint, which voids every lease.
  const std::string& NewGeneration();
  const std::string& generation() const { return generation_; }

  // Adds to `chain` what removes `key`, and voids the loads of it that are under way.
  void Add(Chain& chain, const View& rule, std::string_view key) const;

 private:
  bool cluster_;
  AsideKeys names_;
  std::string generation_;
  std::string stale_life_ = std::to_string(AsideKeys::kStaleLife.count());
};

}  // namespace freshet::redis
