#include "sinks/redis/cluster_chain.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "core/text.h"

namespace freshet::redis {
namespace {

constexpr std::chrono::seconds kCensusInterval{1};
constexpr int kMostDeliveries = 250;
constexpr std::chrono::milliseconds kDeliveryPause{20};

std::string_view KeyIn(Chain::WordList head, Chain::WordList words) {
  return head.size() > 1 ? *(head.begin() + 1) : *words.begin();
}

}  // namespace

ClusterChain::ClusterChain(const Endpoint& endpoint, const Names& names)
    : names_(names),
      checkpoint_key_(names.Checkpoint()),
      checkpoint_slot_(SlotOf(checkpoint_key_)),
      router_(endpoint),
      open_{.recorded_keys = {checkpoint_key_}},
      sent_(open_) {}

Error ClusterChain::Rearranged() {
  return {ErrorKind::kSinkLost, "the primaries of the Cluster, or their slots, have changed",
          "none is needed; Freshet goes on from its checkpoint"};
}

void ClusterChain::AddTo(std::vector<ScriptBatch>& shares, WordList head, WordList words) {
  const Slot slot = SlotOf(KeyIn(head, words));
  shares[shares_by_slot_.at(slot)].Add(slot, head, words);
}

void ClusterChain::Command(WordList words) { AddTo(open_.shares, words, {}); }
void ClusterChain::Extend(WordList head, WordList words) { AddTo(open_.shares, head, words); }

void ClusterChain::Script(const KeyScript& script, std::string_view key,
                          std::string_view argument) {
  Command({script.name, key, argument});
}

void ClusterChain::Afterwards(WordList head, WordList words) {
  AddTo(open_.late_shares, head, words);
}

void ClusterChain::Record(WordList head, WordList words) {
  const std::string_view key = KeyIn(head, words);
  if (std::ranges::count(open_.recorded_keys, key) == 0) open_.recorded_keys.emplace_back(key);
  open_.record.Add(checkpoint_slot_, head, words);
}

void ClusterChain::Commit(const CommitPoint& point, std::string_view leases) {
  Drain();
  next_stamp_ = point.stamp.Serialize();
  leases_ = leases;
  Record({"HSET", checkpoint_key_}, {"ahead", std::to_string(point.ahead)});
  if (anchors_.empty()) {
    Claim();
  } else if (point.changes > stored_.ahead &&
             !std::ranges::all_of(open_.shares, &ScriptBatch::empty)) {
    ScriptBatch raise;
    raise.Add(checkpoint_slot_, {"HSET", checkpoint_key_, "ahead", std::to_string(point.changes)});
    RunOnCheckpoint(raise, {&checkpoint_key_, 1});
  }
  stored_.ahead = point.ahead;
  std::swap(open_, sent_);
  // Only between commits: the writes to one slot must all be in one share, to stay in order.
  if (std::exchange(slots_moved_, false)) AssignSlots();
  SendShares(sent_.shares);
  in_flight_ = true;
}

void ClusterChain::Drain() {
  if (!std::exchange(in_flight_, false)) return;
  FinishShares(sent_.shares);
  SendShares(sent_.late_shares);
  FinishShares(sent_.late_shares);
  // Before the stamps, so that a replica which has those has every key that was moved to it.
  if (std::chrono::steady_clock::now() >= next_census_) NoteCensus(sent_.record);
  StampAnchors();
  sent_.record.Add(checkpoint_slot_,
                   {"HSET", checkpoint_key_, "commits", std::to_string(stored_.commits)});
  RunOnCheckpoint(sent_.record, sent_.recorded_keys);
  sent_.recorded_keys.resize(1);
  stamp_ = next_stamp_;
}

void ClusterChain::Probe() {
  Drain();
  for (const Anchor& anchor : anchors_) Send(anchor, {});
  for (const Anchor& anchor : anchors_) ReceiveFrom(anchor);
  ScriptBatch nothing;
  RunOnCheckpoint(nothing, {&checkpoint_key_, 1});
  // Gateways trust no node while one has no anchor.
  RequireAnchors(router_.directory().layout()->primaries);
}

void ClusterChain::RequireAnchors(std::span<const Host> primaries) {
  for (const Host& host : primaries) {
    if (AnchorOn(&router_.NodeAt(host)) == nullptr) throw Rearranged();
  }
}

void ClusterChain::Send(const Anchor& anchor, const ScriptBatch& batch) {
  Connection& node = router_.To(*anchor.node);
  batch.AppendHead({&anchor.key, 1}, stamp_, node.out());
  node.Flush();
  node.Write(batch.arguments());
}

resp::Cursor ClusterChain::ReceiveFrom(const Anchor& anchor) {
  const std::string_view reply = router_.To(*anchor.node).Receive();
  if (Redirect::Parse(reply, anchor.node->host)) throw Rearranged();
  if (reply.starts_with("-WRONGTYPE")) {
    // It would fail again, and a rebuild replaces the key.
    const Error cause = router_.Explain(resp::Cursor(reply).Next().text);
    throw Error(ErrorKind::kLogLost, cause.cause(), cause.cure());
  }
  if (router_.Vetted(reply).Next().is_null()) throw SinkLost();
  return resp::Cursor(reply);
}

void ClusterChain::SendShares(const std::vector<ScriptBatch>& shares) {
  for (size_t i = 0; i < shares.size(); ++i) {
    if (!shares[i].empty()) Send(anchors_[i], shares[i]);
  }
}

void ClusterChain::FinishShares(std::vector<ScriptBatch>& shares) {
  std::vector<ScriptBatch::Deferred> deferred;
  for (size_t i = 0; i < shares.size(); ++i) {
    if (shares[i].empty()) continue;
    std::ranges::move(shares[i].Select(ReceiveFrom(anchors_[i])), std::back_inserter(deferred));
    shares[i].Clear();
  }
  for (const ScriptBatch::Deferred& each : deferred) Deliver(each);
  slots_moved_ |= !deferred.empty();
}

void ClusterChain::Deliver(const ScriptBatch::Deferred& deferred) {
  for (int attempt = 1;; ++attempt) {
    const Router::Place place = router_.Locate(deferred.key);
    const Anchor* const anchor = AnchorOn(place.node);
    if (anchor == nullptr && !place.asking) throw Rearranged();
    if (anchor != nullptr) {
      if (place.asking) router_.To(*place.node).Call({"ASKING"});
      Send(*anchor, deferred.alone);
      if (ReceiveFrom(*anchor).Next().number == 0) return;
    }
    // A node cannot have an anchor until it has been given its first slot, perhaps just now.
    if (anchor == nullptr) RequireAnchors(TakeCensus(router_, names_.Probe()).primaries);
    if (attempt == kMostDeliveries) {
      throw router_.Explain(fmt::format("ASK {}: the first slot of that node is still on its way",
                                        place.node->host.Address()));
    }
    if (attempt > 1) std::this_thread::sleep_for(kDeliveryPause);
  }
}

void ClusterChain::StampAnchors() {
  const std::string commits = std::to_string(++stored_.commits);
  ScriptBatch batch;
  for (const Anchor& anchor : anchors_) {
    batch.Clear();
    batch.Add(anchor.slot, {"HSET", anchor.key, "stamp", next_stamp_, "commits", commits});
    if (!leases_.empty()) batch.Add(anchor.slot, {"HSET", anchor.key, "leases", leases_});
    Send(anchor, batch);
  }
  for (const Anchor& anchor : anchors_) ReceiveFrom(anchor);
}

// With its keys declared, it runs only where all of them are, even while their slot is moving.
void ClusterChain::RunOnCheckpoint(ScriptBatch& batch, std::span<const std::string> keys) {
  std::string command;
  batch.AppendHead(keys, stamp_, command);
  router_.Send(checkpoint_key_, command.append(batch.arguments()));
  batch.Clear();
  const resp::Token deferred = router_.Expect().Next();
  if (deferred.is_null()) throw SinkLost();
  if (deferred.number > 0) {
    throw Error(ErrorKind::kLogLost, "the checkpoint's slot moved while its links were replaced",
                "none is needed");
  }
}

void ClusterChain::NoteCensus(ScriptBatch& record) {
  const Census census = TakeCensus(router_, names_.Probe());
  next_census_ = std::chrono::steady_clock::now() + kCensusInterval;
  RequireAnchors(census.primaries);
  record.Add(checkpoint_slot_,
             {"HSET", checkpoint_key_, "grouping", census.migrating ? "" : census.grouping, "runs",
              Join(census.runs, " ")});
}

void ClusterChain::AssignSlots() {
  shares_by_slot_.resize(kSlots);
  const Anchor* anchor = anchors_.data();
  for (size_t slot = 0; slot < kSlots; ++slot) {
    const Router::Node* const owner = &router_.OwnerOf(static_cast<Slot>(slot));
    if (anchor->node != owner) anchor = AnchorOn(owner);
    if (anchor == nullptr) throw Rearranged();
    shares_by_slot_[slot] = static_cast<uint16_t>(anchor - anchors_.data());
  }
}

const ClusterChain::Anchor* ClusterChain::AnchorOn(const Router::Node* node) const {
  const auto found = std::ranges::find(anchors_, node, &Anchor::node);
  return found == anchors_.end() ? nullptr : &*found;
}

}  // namespace freshet::redis
