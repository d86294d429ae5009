#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/endpoint.h"
#include "gateway/proxy/resolver.h"
#include "redis/directory.h"
#include "redis/slots.h"

namespace freshet::gateway {

class Stream;

// What all loops share.
struct RedisServer {
  // Waits a moment for Redis to say what it is. Throws kConfig for unusable TLS files.
  explicit RedisServer(const Endpoint& redis);

  const Endpoint endpoint;
  const std::shared_ptr<redis::Directory> directory;
  Resolver resolver;
  std::atomic<uint64_t> acl_edits = 0;
};

// One loop's map of the servers that are Redis. It changes only through Sync() and Moved().
class Nodes {
 public:
  // A server keeps its id for the life of the loop.
  using Id = uint16_t;

  explicit Nodes(RedisServer& server) : server_(server) { Sync(); }

  // Takes over what the directory has learnt.
  void Sync();
  // A node has said so.
  void Moved(redis::Slot slot, Id node);
  void Doubt() const { server_.directory->Doubt(); }

  bool known() const { return !primaries_.empty(); }
  bool cluster() const { return !owners_.empty(); }
  // Goes up whenever a server becomes a primary or stops being one.
  uint64_t changes() const { return changes_; }

  // Where commands without keys go. All gateways choose the same.
  Id home() const { return cluster() ? owners_[0] : primaries_[0]; }
  Id OwnerOf(redis::Slot slot) const { return owners_[slot]; }
  redis::Slot LastSlotOf(Id primary) const;
  // In the order of their addresses.
  const std::vector<Id>& primaries() const { return primaries_; }
  const std::vector<Id>& replicas() const { return replicas_; }
  bool IsPrimary(Id node) const { return slot_counts_[node] > 0; }

  const Host& host(Id node) const { return hosts_[node]; }
  std::optional<Id> Find(const Host& host) const;
  Id Enlist(const Host& host);

  // Has `stream` begin to connect, unless it returns false. Sets `attempt` for Failed().
  bool Connect(Id node, Stream& stream, uint64_t& attempt);
  void Failed(Id node, uint64_t attempt);

 private:
  void ListPrimaries();

  RedisServer& server_;
  uint64_t version_ = 0;
  uint64_t changes_ = 0;
  std::vector<Host> hosts_;
  std::vector<uint16_t> slot_counts_;
  std::vector<Id> owners_;
  std::vector<Id> primaries_;
  std::vector<Id> replicas_;
};

}  // namespace freshet::gateway
