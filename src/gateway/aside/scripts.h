#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "gateway/aside/load_ledger.h"
#include "gateway/aside/writes.h"
#include "redis/aside_keys.h"

// The lease protocols, as commands for Redis. They live there so that all gateways share them, and
// so that a check and its store are one step, before or after any commit of the pipeline.
namespace freshet::gateway::aside {

// The id of a lease that Redis does not know, and whose fill is dropped.
inline constexpr std::string_view kVoidLease = "0";

struct ClaimOptions {
  std::chrono::milliseconds hold{0};  // How long others wait before one of them takes over.
  bool take_leases = false;           // Else missing keys get kVoidLease.
  bool accept_stale = false;
};

class Scripts {
 public:
  using Keys = std::span<const std::string_view>;

  explicit Scripts(const redis::AsideKeys& names) : names_(names) {}

  // Replies two strings for each key: `hit` or `stale` and the value, `empty` and nothing, or
  // `lease` and its id. If another caller is loading one of the keys it takes no lease, so that
  // batches cannot wait for each other, and replies `wait`, that key's index, what its lease key
  // holds, and the milliseconds until takeover. Null while there is no generation.
  std::string Claim(Keys keys, const ClaimOptions& options) const;

  // Replies 1 or 0 for each fill.
  std::string Fill(std::span<const LeasedFill> fills) const;

  // Counts a load of each key that is absent. Replies two strings for each key: `hit` and the
  // value, `miss` and the id of the count, or `other` for a key that is not a string.
  std::string Count(Keys keys) const;

  // Ends a load for each write, and stores or drops its value. `known` has an entry for each.
  // Replies two integers for each: whether NX found the key, and whether the count had been lost.
  std::string Set(std::span<const PlainWrite> writes,
                  std::span<const LoadLedger::Known> known) const;

  // Voids the loads of `keys`, and removes their absences and stale copies.
  std::string Forget(Keys keys) const;

 private:
  const redis::AsideKeys& names_;
};

}  // namespace freshet::gateway::aside
