#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "gateway/aside/context.h"
#include "gateway/aside/stores.h"

namespace freshet::gateway::aside {

// A request on cache-aside keys that Redis must run itself: a MULTI block, a script, a DEL, a
// command for another type, or one that names other keys too. The request goes unchanged, and this
// does before and after it what keeps those keys true. Its callbacks keep it alive.
class Escort : public std::enable_shared_from_this<Escort> {
 public:
  // Reads the request, so it must be made again once the request has begun.
  Escort(Context& context, Stores& stores, Request& request);

  // False if the request can simply go to Redis.
  bool needed();
  void Start();

 private:
  void Add(const Freshness& freshness, const Command& command);
  std::vector<std::string_view> FindUntrusted();
  void ReadStamp();
  void Prepare();
  void Forward();
  void OnForwarded(std::string_view reply);

  Context& context_;
  Stores& stores_;
  Request& request_;
  FreshnessPtr freshness_;
  Demand demand_;
  std::vector<std::string_view> read_;
  std::vector<std::string_view> got_;  // Read as strings, so that a miss begins a load.
  std::vector<std::string_view> written_;
  std::vector<std::string_view> deleted_;
  std::vector<PlainWrite> set_;
  bool shared_ = false;  // Another handler has a claim on it.
};

}  // namespace freshet::gateway::aside
