#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/endpoint.h"
#include "core/waker.h"
#include "redis/connection.h"
#include "redis/slots.h"

namespace freshet::redis {

// Which servers are Redis at one moment.
struct Layout {
  std::vector<Host> primaries;  // Never empty.
  std::vector<Host> replicas;   // Of a Cluster.
  // For each slot of a Cluster, an index into `primaries`. Empty for any other Redis.
  std::vector<uint16_t> owners;

  bool cluster() const { return !owners.empty(); }
  const Host& OwnerOf(Slot slot) const { return primaries[cluster() ? owners[slot] : 0]; }
  bool IsPrimary(const Host& host) const;
  bool operator==(const Layout&) const = default;
};

using LayoutPtr = std::shared_ptr<const Layout>;

// Reads a reply to CLUSTER SLOTS that came from `from`. Without primaries if it is something else.
Layout ParseClusterSlots(resp::Cursor reply, const Host& from);

// Finds out whether an endpoint is one server, a Cluster or Sentinel's, and then follows the last
// two on a thread of its own, four times a second. For any thread.
class Directory {
 public:
  // A process has one for each endpoint, for as long as anything holds it.
  static std::shared_ptr<Directory> Of(const Endpoint& endpoint);

  explicit Directory(Endpoint endpoint);
  ~Directory();
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;

  // Null until a server has answered. `version` is one atomic load, and changes when it does.
  LayoutPtr layout() const;
  uint64_t version() const { return version_; }

  // Asks now, unless it is known to be one server. Throws as Connection does.
  LayoutPtr Refresh(std::chrono::milliseconds patience = kPeerTimeout);
  // Has the thread ask soon.
  void Doubt() const { doubted_.Raise(); }

 private:
  void Follow();
  Layout AskServers(std::chrono::milliseconds patience);
  Layout AskServer(Connection& server, const Host& host) const;
  Layout AskSentinels();
  Connection& Sentinel(const Host& host);

  const Endpoint endpoint_;
  mutable std::mutex mutex_;
  LayoutPtr layout_;
  std::atomic<uint64_t> version_ = 0;

  std::mutex asking_;  // Guards the next three.
  std::map<std::string, Connection> connections_;
  Host informant_;
  uint64_t sentinel_epoch_ = 0;

  Waker doubted_;
  Waker stop_;
  std::thread thread_;
};

inline bool UsesSentinel(const Endpoint& endpoint) { return endpoint.options.contains("master"); }

}  // namespace freshet::redis
