#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "redis/anchors.h"
#include "sinks/redis/cluster_chain.h"

namespace freshet::redis {
namespace {

constexpr size_t kMostAnchorTries = 32;
constexpr size_t kAnchorStride = 6151;  // Odd, so that it reaches every slot.

uint64_t CountIn(std::string_view text) { return ParseNumber<uint64_t>(text).value_or(0); }

// A node that is only added or only drained is not one.
bool AnyReplaced(const std::vector<std::string_view>& before, const std::vector<std::string>& now) {
  const auto kept = std::ranges::count_if(
      now, [&](const std::string& run) { return std::ranges::count(before, run) > 0; });
  return kept < std::ssize(before) && kept < std::ssize(now);
}

}  // namespace

std::string_view ClusterChain::Read() {
  router_.Send({"HGETALL", checkpoint_key_});
  read_ = router_.Receive();
  if (!anchors_.empty()) return read_;
  const auto field = [this](std::string_view name) {
    return resp::FieldIn(resp::Cursor(read_), name);
  };
  stamp_ = field("stamp");
  stored_ = {.anchors = DecodeAnchors(field("anchors")),
             .commits = CountIn(field("commits")),
             .grouping = std::string(field("grouping")),
             .runs = std::string(field("runs"))};
  // Anchors that have run ahead of a checkpoint that is no longer there show a live leader.
  damaged_ = !stamp_.empty() && !Intact() &&
             router_.Call({"HGET", checkpoint_key_, "stamp"}).Next().text == stamp_;
  return read_;
}

bool ClusterChain::Intact() {
  for (const Slot slot : stored_.anchors) {
    router_.Send({"HGET", AnchorKey(checkpoint_key_, slot), "commits"});
  }
  bool intact = !stored_.anchors.empty();
  for (size_t i = 0; i < stored_.anchors.size(); ++i) {
    // One more is a commit that was cut short. Any more, and the checkpoint has been rolled back.
    const uint64_t commits = CountIn(router_.Expect().Next().text);
    intact &= commits == stored_.commits || commits == stored_.commits + 1;
  }
  if (!intact) return false;
  // No anchor vouches for keys that were moved to its node after its last stamp.
  const Census census = TakeCensus(router_, names_.Probe());
  return census.grouping == stored_.grouping || !AnyReplaced(Split(stored_.runs, ' '), census.runs);
}

void ClusterChain::Claim() {
  const bool fresh = stamp_.empty();
  if (damaged_) {
    log::Warning("rebuilding every table: a node of the Cluster has lost writes, or may have");
  }
  RunOnCheckpoint(open_.record, open_.recorded_keys);
  stamp_ = next_stamp_;

  // The list of anchors may have been lost, while their owner is only paused.
  for (size_t slot = 0; slot < kSlots; ++slot) {
    router_.Send({"HDEL", AnchorKey(checkpoint_key_, static_cast<Slot>(slot)), "stamp"});
  }
  for (size_t slot = 0; slot < kSlots; ++slot) router_.Expect();
  ChooseAnchors();
  // From here on, a node that loses anything loses that stamp too.
  if (!fresh && !damaged_ && !Intact()) throw SinkLost();
  // So that no anchor of an earlier life has a count that fits.
  if (fresh || damaged_) stored_.commits = Hash(RandomToken()) >> 16;

  std::vector<Slot> slots;
  slots.reserve(anchors_.size());
  for (const Anchor& anchor : anchors_) slots.push_back(anchor.slot);
  Record({"HSET", checkpoint_key_}, {"anchors", EncodeAnchors(slots)});
  for (Writes* writes : {&open_, &sent_}) {
    writes->shares.resize(anchors_.size());
    writes->late_shares.resize(anchors_.size());
  }
  AssignSlots();
  // These go with the next commit, when the checkpoint has stopped naming them.
  for (const Slot old : stored_.anchors) {
    if (std::ranges::count(slots, old) > 0) continue;
    AddTo(sent_.shares, {"DEL", AnchorKey(checkpoint_key_, old)}, {});
  }
}

void ClusterChain::ChooseAnchors() {
  for (Router::Node* node : router_.Primaries()) {
    const Slot slot = ChooseSlot(*node);
    anchors_.push_back({node, slot, AnchorKey(checkpoint_key_, slot)});
    router_.To(*node).Call({"HSET", anchors_.back().key, "stamp", stamp_});
  }
}

// The one that it had, or else the first in a fixed, scattered order. Resharding takes slots from
// one end and would keep meeting it there, and after a flush gateways find it where it was.
Slot ClusterChain::ChooseSlot(Router::Node& node) {
  const auto owned = [&](Slot slot) { return &router_.OwnerOf(slot) == &node; };
  std::vector<Slot> slots;
  for (size_t step = 0; step < kSlots && slots.size() < kMostAnchorTries; ++step) {
    const auto slot = static_cast<Slot>((checkpoint_slot_ + (step * kAnchorStride)) % kSlots);
    if (owned(slot)) slots.push_back(slot);
  }
  if (const auto had = std::ranges::find_if(stored_.anchors, owned); had != stored_.anchors.end()) {
    slots.insert(slots.begin(), *had);
  }
  for (const Slot slot : slots) {
    if (router_.Locate(names_.Probe() + std::string(TagOf(slot))).node == &node) return slot;
  }
  throw router_.Explain("ASK: the last slots of " + node.host.Address() + " are still moving away");
}

}  // namespace freshet::redis
