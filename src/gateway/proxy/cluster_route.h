#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/link.h"
#include "gateway/proxy/ring.h"
#include "gateway/proxy/scatter.h"

namespace freshet::gateway {

inline constexpr std::string_view kUnwatchCommand = "*1\r\n$7\r\nUNWATCH\r\n";

// One identity's links to the nodes of a Cluster, behaving as one link to one Redis as far as they
// can. Commands on one slot take effect in order, also while it moves. Replies come in any order,
// but for the impatient commands of Freshet's own identity, whose replies keep theirs.
//
// cluster_route.cc follows slots, and cluster_commands.cc decides what goes where.
class ClusterRoute {
 public:
  // The arguments must outlive it.
  ClusterRoute(const Surroundings& around, const Link::Hooks& hooks, const Identity& identity);

  // As in Route.
  void Send(std::string_view wire, OnReply done, bool impatient);
  void SendToPrimaries(const std::function<std::string(std::string_view tag)>& make, OnReply done);
  void Close();
  void CheckSilence(std::optional<Clock::duration> patience);

  // Runs encoded commands between MULTI and EXEC. Replies kCrossSlotBlock if no node can.
  void SendBlock(std::string_view commands, OnReply done);

  template <typename Visit>
  void ForEachLink(const Visit& visit) {
    // NOLINTNEXTLINE(modernize-loop-convert): a callback may add links
    for (size_t i = 0; i < links_.size(); ++i) {
      if (links_[i]) visit(*links_[i]);
    }
  }

 private:
  struct Place {
    Nodes::Id node = 0;
    bool asking = false;

    bool operator==(const Place&) const = default;
  };

  // A command or a block on its way to the right node.
  struct Errand {
    std::string wire;
    OnReply done;
    std::optional<redis::Slot> slot;
    std::optional<size_t> block_size;
    bool impatient = false;
    bool script = false;  // Its reply may be any error that its author likes.
    bool watches = false;
    bool guarded = false;  // A block after WATCH, which can only run where that did.
    Place place;
    int attempts = 0;
    std::string refusal;  // The first error among a block's replies.
  };
  using ErrandPtr = std::shared_ptr<Errand>;

  // A slot's errands. Once one is redirected, new ones wait for those under way.
  struct Traffic {
    size_t under_way = 0;
    Nodes::Id node = 0;
    bool redirected = false;
    std::vector<ErrandPtr> waiting;
  };

  struct Watch {
    redis::Slot slot = 0;
    Place place;
    bool moved = false;
  };

  struct Turn {
    OnReply done;
    std::optional<std::string> reply;
  };

  // Parses the command at the front of `bytes`, and takes it off. Valid until the next call.
  const Command& TakeCommand(std::string_view& bytes);
  void SendScattered(const Command& command, const Scatter& scatter, OnReply done, bool impatient);
  void SendEachKey(const Command& command, Merge merge, OnReply done, bool impatient);
  void SendScan(const Command& command, OnReply done);
  void SendTo(Nodes::Id node, std::string_view wire, OnReply done);
  void Unwatch();
  void Refuse(std::string reply, OnReply done);
  OnReply InTurn(OnReply done);
  Nodes::Id Home();

  void Dispatch(ErrandPtr errand);
  void Transmit(const ErrandPtr& errand);
  void OnAnswer(const ErrandPtr& errand, std::string_view reply);
  bool Redirect(const ErrandPtr& errand, std::string_view reply);
  void Finish(const ErrandPtr& errand, std::string_view reply);
  std::string_view NullBlock() const { return identity_.protocol == 3 ? "_\r\n" : "*-1\r\n"; }
  Link* LinkTo(Nodes::Id node);

  const Surroundings& around_;
  Nodes& nodes_;
  const Link::Hooks& hooks_;
  const Identity& identity_;
  std::vector<std::unique_ptr<Link>> links_;  // By node.
  absl::flat_hash_map<redis::Slot, Traffic> traffic_;
  Command command_;
  std::optional<Nodes::Id> home_;
  std::optional<Watch> watch_;
  // Nodes::changes() when the links were given a state that a new one would lack.
  std::optional<uint64_t> set_up_at_;
  Ring<Turn> turns_;
  uint64_t first_turn_ = 0;
  std::shared_ptr<bool> open_ = std::make_shared<bool>(true);
};

}  // namespace freshet::gateway
