#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "gateway/proxy/cluster_route.h"
#include "gateway/proxy/link.h"

namespace freshet::gateway {

// What a client takes for its connection to Redis: a Link, or on a Cluster one to each node that it
// needs. The calls are Link's.
class Route : public Link::Hooks {
 public:
  Route(const Surroundings& around, const Identity& identity);
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;

  // Takes one command.
  void Send(std::string_view command, OnReply done, bool impatient = false) {
    if (around_.nodes.cluster()) {
      cluster().Send(command, std::move(done), impatient);
    } else {
      single_.Send(command, std::move(done), impatient);
    }
  }
  // Sends each primary a command of its own, and replies with the first error or the first reply.
  // `make` gets a hash tag that puts a key on that primary; an empty one if there is no other.
  void SendToPrimaries(const std::function<std::string(std::string_view tag)>& make, OnReply done);

  void Open();
  // For good.
  void Close();
  void GiveUp();
  void CheckSilence(std::optional<Clock::duration> patience);
  void SetReading(bool reading);

  // Only on a Cluster.
  ClusterRoute& cluster();

 private:
  const Surroundings& around_;
  const Identity identity_;
  Link single_;
  std::unique_ptr<ClusterRoute> cluster_;
};

}  // namespace freshet::gateway
