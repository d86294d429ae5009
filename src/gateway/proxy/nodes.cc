#include "gateway/proxy/nodes.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/error.h"
#include "gateway/proxy/stream.h"
#include "redis/tls.h"

namespace freshet::gateway {

RedisServer::RedisServer(const Endpoint& redis)
    : endpoint(redis), directory(redis::Directory::Of(redis)) {
  if (redis.tls.enabled) const redis::TlsSession files_are_usable(redis.tls, {redis.host});
  try {
    for (const Host& host : directory->Refresh(std::chrono::seconds(1))->primaries) {
      resolver.LookUp(host);
    }
  } catch (const Error&) {
    // Redis need not be up, and the pipeline says what is wrong with it.
    resolver.LookUp(redis.Hosts().front());
  }
}

void Nodes::Sync() {
  const uint64_t version = server_.directory->version();
  if (std::exchange(version_, version) == version) return;
  const redis::LayoutPtr layout = server_.directory->layout();
  std::vector<Id> ids;
  ids.reserve(layout->primaries.size());
  for (const Host& host : layout->primaries) ids.push_back(Enlist(host));
  replicas_.clear();
  for (const Host& host : layout->replicas) replicas_.push_back(Enlist(host));
  owners_.clear();
  std::ranges::fill(slot_counts_, 0);
  for (const uint16_t owner : layout->owners) ++slot_counts_[owners_.emplace_back(ids[owner])];
  if (!cluster()) slot_counts_[ids[0]] = 1;
  ListPrimaries();
}

void Nodes::Moved(redis::Slot slot, Id node) {
  Doubt();
  // The directory has the last word, also if it sees no change.
  version_ = 0;
  --slot_counts_[std::exchange(owners_[slot], node)];
  ++slot_counts_[node];
  ListPrimaries();
}

void Nodes::ListPrimaries() {
  std::vector<Id> primaries;
  for (size_t node = 0; node < hosts_.size(); ++node) {
    if (slot_counts_[node] > 0) primaries.push_back(static_cast<Id>(node));
  }
  std::ranges::sort(primaries, {},
                    [this](Id node) { return std::tie(hosts_[node].name, hosts_[node].port); });
  if (primaries != primaries_) ++changes_;
  primaries_ = std::move(primaries);
}

redis::Slot Nodes::LastSlotOf(Id primary) const {
  return static_cast<redis::Slot>(owners_.rend() -
                                  std::find(owners_.rbegin(), owners_.rend(), primary) - 1);
}

std::optional<Nodes::Id> Nodes::Find(const Host& host) const {
  const auto found = std::ranges::find(hosts_, host);
  if (found == hosts_.end()) return std::nullopt;
  return static_cast<Id>(found - hosts_.begin());
}

Nodes::Id Nodes::Enlist(const Host& host) {
  if (const auto known = Find(host)) return *known;
  server_.resolver.Expect(host);
  hosts_.push_back(host);
  slot_counts_.push_back(0);
  return static_cast<Id>(hosts_.size() - 1);
}

bool Nodes::Connect(Id node, Stream& stream, uint64_t& attempt) {
  const int fd = server_.resolver.Connect(hosts_[node], attempt);
  if (fd < 0) return false;
  const Endpoint& endpoint = server_.endpoint;
  stream.Open(fd, endpoint.tls.enabled
                      ? std::make_unique<redis::TlsSession>(
                            endpoint.tls, redis::AcceptedNames(endpoint, hosts_[node]))
                      : nullptr);
  return true;
}

void Nodes::Failed(Id node, uint64_t attempt) {
  server_.resolver.Failed(hosts_[node], attempt);
  Doubt();
}

}  // namespace freshet::gateway
