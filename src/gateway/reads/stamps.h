#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "config/config.h"
#include "gateway/proxy/handler.h"
#include "gateway/proxy/nodes.h"
#include "gateway/proxy/ring.h"
#include "pipeline/mirror.h"

namespace freshet::gateway {

// Of replies that hold stamps. Nothing unless there are some, and all are of one epoch.
std::optional<Stamp> OldestStamp(std::span<const std::string> replies);

// Reads the checkpoint's stamp beside one loop's reads from Redis, once for all those of a turn.
//
// It goes out as Freshet, since a client may not be allowed to read it, and so in no fixed order
// with the values. That is enough: Redis never returns to an epoch once it has lost data, and a key
// that a flush took away between the two is a miss, which the database answers.
//
// On a Cluster it reads the anchor of every primary (redis/anchors.h), and the oldest counts.
class Stamps {
 public:
  using Round = uint64_t;

  Stamps(Worker& worker, const Config& config);

  // To be called before a value is asked for.
  Round Ask();
  void EndTurn() { asked_this_turn_ = false; }

  bool Answered(Round round) const { return answered_ >= round; }
  // For a round that has not been answered.
  void Await(Round round, Task task) { waiters_.Push({round, std::move(task)}); }

  // Whether Redis, at the last answer, held what `freshness` says of it.
  bool Vouch(const Freshness& freshness) const {
    return last_ && last_changes_ == nodes_.changes() && freshness.Vouches(*last_);
  }
  // What a value that is asked for now will be good as of, if it is vouched for.
  uint64_t Sequence(const Freshness& freshness) const {
    return Vouch(freshness) ? last_->sequence : freshness.stamp.sequence;
  }

  // On a Cluster: the anchor of the node that has `key`, or else an absent key beside it.
  std::string AnchorFor(std::string_view key) const;

 private:
  void AskAnchors();
  bool Covers(const std::vector<redis::Slot>& anchors) const;
  void ReadAnchors(Task then);
  void LearnAnchors();
  void OnStamp(const std::optional<Stamp>& stamp, uint64_t changes);

  Worker& worker_;
  const Nodes& nodes_;
  const std::string checkpoint_;
  std::vector<redis::Slot> anchors_;
  std::string command_;
  bool asked_this_turn_ = false;
  Round asked_ = 0;
  Round answered_ = 0;
  std::optional<Stamp> last_;
  uint64_t last_changes_ = 0;  // Nodes::changes() when it was asked for.
  Ring<std::pair<Round, Task>> waiters_;
};

}  // namespace freshet::gateway
