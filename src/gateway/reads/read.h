#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/reads/answers.h"
#include "gateway/reads/finder.h"
#include "gateway/reads/overlay.h"
#include "gateway/reads/upkeep.h"

namespace freshet::gateway {

class Reads;

// One read command that has an Answer, on its way to a reply.
//
// Without a near cache it goes to Redis as it is, and a reply that shows a hit is the answer. In
// every other case the values of its keys are found, and the answer is made from them.
class Read {
 public:
  explicit Read(Reads& owner);

  // The command is the request's own, which is finished, or one of its block, which gets `done`.
  // `targets` are its keys in the plan of `freshness`.
  void Start(Request& request, const Command& command, const Answer& answer,
             const FreshnessPtr& freshness, std::span<const Target> targets, Demand demand,
             OnReply done);

 private:
  void AwaitBarrier();
  bool MayReadAhead(const Demand& bounded) const;
  void OnBarrier();
  // False, with the read finished, if the latest plan has no view for one of the keys.
  bool Reclassify();
  void ReadOverlay();
  void Route();
  bool MustForward() const;
  void Forward();
  void OnForwarded(std::string_view reply, bool hit);
  bool ShowsHit(std::string_view reply);
  bool ProvesAbsence(const Target& target) const;
  void TakeElements(std::string_view reply, bool trusted);
  void FindValues();
  void OnFound(size_t index, const Loaded& loaded);
  void Conclude();
  void Finish(std::string_view reply);

  Reads& owner_;
  Finder& finder_;
  Request* request_ = nullptr;
  const Command* command_ = nullptr;
  const Answer* answer_ = nullptr;
  OnReply done_;
  Demand demand_;
  FreshnessPtr freshness_;
  std::vector<Target> targets_;
  std::vector<Overlay::Layer> layers_;  // For each target; empty if none has any.
  std::string reply_;
  std::string error_;
  Stamps::Round round_ = 0;
  uint64_t sequence_ = 0;
  ValuePtr ahead_;  // What Redis held during the barrier, as of `sequence_` and `evictions_`.
  uint32_t evictions_ = 0;
  size_t missing_ = 0;
  bool may_use_redis_ = false;
  bool missed_in_redis_ = false;  // Redis is known to lack each target that has no value.
  bool schema_changed_ = false;
  bool retried_ = false;
};

// One loop's reads in progress, which it reuses, and what they need.
class Reads {
 public:
  Reads(Finder& finder, Upkeep& upkeep, Overlay* overlay)
      : finder_(finder), upkeep_(upkeep), overlay_(overlay) {}

  Read& New();

  // Whether write-behind may have writes to any of `targets` that a read at `level` must see.
  bool Overlaid(std::span<const Target> targets, Consistency level) const;

 private:
  friend class Read;

  Finder& finder_;
  Upkeep& upkeep_;
  Overlay* overlay_;
  std::deque<Read> all_;
  std::vector<Read*> spare_;
  std::string scratch_;
  bool missing_lately_ = false;
};

// The error for a key whose entry has no view.
inline constexpr std::string_view kDormantError =
    "-ERR Freshet maps this key, but cannot read its table now; `freshet status` says why\r\n";

}  // namespace freshet::gateway
