#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "redis/router.h"
#include "sinks/redis/census.h"
#include "sinks/redis/chain.h"
#include "sinks/redis/names.h"
#include "sinks/redis/script_batch.h"

namespace freshet::redis {

// Commits to a Cluster, in four steps, each of which ends before the next begins:
//   1. the checkpoint's `ahead` is raised;
//   2. each primary runs its share of the writes in one script, if its anchor (redis/anchors.h)
//      has the last stamp, and writes whose slot has moved follow one by one;
//   3. each anchor gets the new stamp;
//   4. the checkpoint does, with the links.
// Commit() returns during the second. The first commit takes the stamp out of every anchor that any
// process may have, and chooses its own. They last until one moves, or a primary joins or fails;
// that ends the chain like any other loss, and the next goes on from the checkpoint.
//
// cluster_chain.cc commits, and cluster_claim.cc judges and takes over what it finds.
class ClusterChain final : public Chain {
 public:
  // `names` must outlive it.
  ClusterChain(const Endpoint& endpoint, const Names& names);

  std::string_view Read() override;
  bool damaged() const override { return damaged_; }

  void Command(WordList words) override;
  void Extend(WordList head, WordList words) override;
  void Script(const KeyScript& script, std::string_view key, std::string_view argument) override;
  void Afterwards(WordList head, WordList words) override;
  void Record(WordList head, WordList words) override;

  void Commit(const CommitPoint& point, std::string_view leases) override;
  void Drain() override;
  void Probe() override;

 private:
  struct Anchor {
    Router::Node* node = nullptr;
    Slot slot = 0;
    std::string key;
  };

  // The writes of one commit.
  struct Writes {
    std::vector<ScriptBatch> shares;  // For each anchor.
    std::vector<ScriptBatch> late_shares;
    ScriptBatch record;
    std::vector<std::string> recorded_keys;  // The checkpoint's comes first.
  };

  // The checkpoint's fields that are the chain's own.
  struct Stored {
    std::vector<Slot> anchors;
    uint64_t commits = 0;  // Counts on through every epoch, and each anchor repeats it.
    uint64_t ahead = 0;
    std::string grouping;  // Census::grouping; empty if a slot was moving.
    std::string runs;
  };

  void AddTo(std::vector<ScriptBatch>& shares, WordList head, WordList words);
  void Send(const Anchor& anchor, const ScriptBatch& batch);
  resp::Cursor ReceiveFrom(const Anchor& anchor);
  void SendShares(const std::vector<ScriptBatch>& shares);
  void FinishShares(std::vector<ScriptBatch>& shares);
  void Deliver(const ScriptBatch::Deferred& deferred);
  void StampAnchors();
  void RunOnCheckpoint(ScriptBatch& batch, std::span<const std::string> keys);
  void RequireAnchors(std::span<const Host> primaries);
  void NoteCensus(ScriptBatch& record);
  void AssignSlots();
  const Anchor* AnchorOn(const Router::Node* node) const;
  static Error Rearranged();

  bool Intact();
  void Claim();
  void ChooseAnchors();
  Slot ChooseSlot(Router::Node& node);

  const Names& names_;
  const std::string checkpoint_key_;
  const Slot checkpoint_slot_;
  Router router_;
  std::string read_;
  Stored stored_;
  bool damaged_ = false;

  std::vector<Anchor> anchors_;
  std::vector<uint16_t> shares_by_slot_;
  bool slots_moved_ = false;
  Writes open_;
  Writes sent_;
  bool in_flight_ = false;
  std::string stamp_;  // Of the last commit that has ended.
  std::string next_stamp_;
  std::string leases_;
  std::chrono::steady_clock::time_point next_census_;
};

}  // namespace freshet::redis
