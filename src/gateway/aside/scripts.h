#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "gateway/aside/load_ledger.h"
#include "gateway/aside/writes.h"
#include "gateway/proxy/scatter.h"
#include "gateway/reads/stamps.h"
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

// Each call sends its script with Worker::SendRead(). On a Cluster that is one for each key, whose
// replies are joined; the first error takes the place of them all.
class Scripts {
 public:
  using Keys = std::span<const std::string_view>;

  Scripts(Worker& worker, const Stamps& stamps, const redis::AsideKeys& names)
      : worker_(worker), stamps_(stamps), names_(names) {}

  // Replies two strings for each key: `hit` or `stale` and the value, `empty` and nothing, or
  // `lease` and its id. If another caller is loading one of the keys it takes no lease, so that
  // batches cannot wait for each other, and replies `wait`, that key's index, what its lease key
  // holds, and the milliseconds until takeover. Null while there is no generation.
  void Claim(Keys keys, const ClaimOptions& options, OnReply done) const;

  // Replies 1 or 0 for each fill.
  void Fill(std::span<const LeasedFill> fills, OnReply done) const;

  // Counts a load of each key that is absent. Replies two strings for each key: `hit` and the
  // value, `miss` and the id of the count, or `other` for a key that is not a string.
  // With no keys it only waits for the reads before it.
  void Count(Keys keys, OnReply done) const;

  // Ends a load for each write, and stores or drops its value. `known` has an entry for each.
  // Replies two integers for each: whether NX found the key, and whether the count had been lost.
  void Set(std::span<const PlainWrite> writes, std::span<const LoadLedger::Known> known,
           OnReply done) const;

  // Voids the loads of `keys`, and removes their absences and stale copies.
  void Forget(Keys keys) const;

 private:
  class Eval;
  // Makes the script for `count` items from `first` on.
  using Maker = std::function<std::string(size_t first, size_t count)>;

  Eval Begin(std::string_view first_key, std::initializer_list<std::string_view> parts) const;
  Eval BeginOnCounts(std::string_view first_key, std::string_view body) const;
  std::string MakeClaim(Keys keys, const ClaimOptions& options) const;
  void ClaimApart(Keys keys, const ClaimOptions& options, OnReply done) const;
  void Release(Keys keys, std::span<const std::string> claims) const;
  void Run(size_t items, const Maker& make, OnReply done) const;

  Worker& worker_;
  const Stamps& stamps_;
  const redis::AsideKeys& names_;
};

}  // namespace freshet::gateway::aside
