#include "gateway/reads/read.h"

#include <algorithm>
#include <utility>

#include "redis/resp.h"

namespace freshet::gateway {
namespace {

// When the pipeline takes longer than this, the database itself is the quicker way to be sure.
constexpr std::chrono::milliseconds kStrongPatience{100};
constexpr std::chrono::seconds kSchemaPatience{2};
constexpr size_t kKeptReplyBytes = 1024;
constexpr size_t kKeptScratchBytes = size_t{1} << 20;

}  // namespace

Read& Reads::New() {
  if (spare_.empty()) return all_.emplace_back(*this);
  Read& read = *spare_.back();
  spare_.pop_back();
  return read;
}

bool Reads::Overlaid(std::span<const Target> targets, Consistency level) const {
  if (overlay_ == nullptr) return false;
  return std::ranges::any_of(targets, [&](const Target& target) {
    if (target.view == nullptr) return false;
    return level == Consistency::kStrong ? overlay_->Queued(*target.view)
                                         : overlay_->MayHold(*target.view, target.key);
  });
}

Read::Read(Reads& owner) : owner_(owner), finder_(owner.finder_) {}

void Read::Start(Request& request, const Command& command, const Answer& answer,
                 const FreshnessPtr& freshness, std::span<const Target> targets, Demand demand,
                 OnReply done) {
  freshness_ = freshness;
  request_ = &request;
  command_ = &command;
  answer_ = &answer;
  done_ = std::move(done);
  demand_ = demand;
  retried_ = false;
  targets_.assign(targets.begin(), targets.end());
  for (size_t i = 0; i < targets_.size(); ++i) targets_[i].key = command.key(i);

  const bool overlaid = owner_.Overlaid(targets_, demand.level);
  if (demand.level == Consistency::kStrong && overlaid) {
    owner_.overlay_->Flush([this](std::string_view error) {
      if (!error.empty()) {
        Finish(error);
        return;
      }
      demand_.as_of = Clock::now();
      AwaitBarrier();
    });
  } else if (demand.level == Consistency::kStrong) {
    AwaitBarrier();
  } else if (overlaid) {
    ReadOverlay();
  } else {
    Route();
  }
}

void Read::AwaitBarrier() {
  // A pipeline that is not even within the bound will not pass a barrier soon.
  const Demand bounded = finder_.DemandFor(Consistency::kBounded);
  if (freshness_->bypassed || freshness_->as_of < bounded.as_of) {
    Route();
    return;
  }
  missing_ = 1;
  if (MayReadAhead(bounded)) {
    ++missing_;
    evictions_ = finder_.services().evictions().Get(KeyVersions::SlotOf(targets_[0].key));
    finder_.Fetch(*freshness_, targets_[0], bounded, [this](const Loaded& fetched) {
      ahead_ = fetched.value;
      sequence_ = fetched.sequence;
      if (--missing_ == 0) OnBarrier();
    });
  }
  finder_.barriers().Await(SyncDepth::kCatalog, kStrongPatience, [this](bool) {
    if (--missing_ == 0) OnBarrier();
  });
}

// Reading Redis during the barrier saves a round trip. It costs more than forwarding the command
// does, so it is for a loop that has no other read to see to.
bool Read::MayReadAhead(const Demand& bounded) const {
  return owner_.all_.size() - owner_.spare_.size() == 1 && !finder_.has_near_cache() && !done_ &&
         targets_.size() == 1 && targets_[0].view != nullptr && !answer_->about_expiry &&
         !MustForward() && finder_.MayUseRedis(*freshness_, targets_[0], bounded) &&
         request_->Permitted(*command_);
}

void Read::OnBarrier() {
  ValuePtr ahead = std::exchange(ahead_, nullptr);
  const std::shared_ptr<const Plan> plan = ahead ? freshness_->plan : nullptr;
  if (!Reclassify()) return;
  Target& target = targets_[0];
  if (ahead && ahead->exists() && plan == freshness_->plan &&
      finder_.Trusts(*freshness_, target, demand_) &&
      finder_.IsCurrent(*freshness_, {.sequence = sequence_,
                                      .slot = KeyVersions::SlotOf(target.key),
                                      .view = target.view->id,
                                      .evictions = evictions_})) {
    ++finder_.tally().hits;
    target.value = std::move(ahead);
    FindValues();
  } else {
    Route();
  }
}

bool Read::Reclassify() {
  const FreshnessPtr before = std::exchange(freshness_, finder_.freshness());
  if (before->plan == freshness_->plan) return true;
  for (Target& target : targets_) {
    const bool mapped = target.mapped();
    target = finder_.Classify(*freshness_, target.key);
    if (target.dormant || target.mapped() != mapped) {
      Finish(kDormantError);
      return false;
    }
  }
  return true;
}

void Read::ReadOverlay() {
  layers_.assign(targets_.size(), {});
  missing_ = 1;
  const auto arrived = [this] {
    if (--missing_ > 0) return;
    for (const Overlay::Layer& layer : layers_) {
      if (layer.error.empty() || demand_.level == Consistency::kEventual) continue;
      Finish(std::string(layer.error));
      return;
    }
    if (std::ranges::none_of(layers_, [](const auto& layer) { return bool{layer.apply}; })) {
      layers_.clear();
    }
    // Writes leave the overlay once they are in Redis, so the value must be as new as this moment.
    if (finder_.freshness()->plan == freshness_->plan) {
      freshness_ = finder_.freshness();
    } else if (demand_.level != Consistency::kEventual) {
      demand_.as_of = Clock::now();  // What is known under the old plan has not moved on.
    }
    demand_.as_of = std::max(demand_.as_of, finder_.DemandFor(demand_.level).as_of);
    Route();
  };
  for (size_t i = 0; i < targets_.size(); ++i) {
    if (!owner_.Overlaid({&targets_[i], 1}, demand_.level)) continue;
    ++missing_;
    owner_.overlay_->Read(*targets_[i].view, targets_[i].key, [this, i, arrived](auto layer) {
      layers_[i] = std::move(layer);
      arrived();
    });
  }
  arrived();
}

// Redis must see what a tracking client reads, and alone knows the keys that are not mapped.
bool Read::MustForward() const {
  return !done_ &&
         (request_->session().tracking || !std::ranges::all_of(targets_, &Target::mapped));
}

void Read::Route() {
  missed_in_redis_ = false;
  may_use_redis_ = std::ranges::all_of(targets_, [this](const Target& target) {
    return finder_.MayUseRedis(*freshness_, target, demand_);
  });
  const bool may_forward = !done_ && may_use_redis_ && layers_.empty();
  if (MustForward() || (may_forward && (!finder_.has_near_cache() || answer_->about_expiry))) {
    Forward();
    return;
  }
  request_->Authorize(*command_, [this](std::string_view refusal) {
    if (refusal.empty()) {
      FindValues();
    } else if (!done_ && may_use_redis_) {
      // Redis has the last word, and logs the refusal.
      Forward();
    } else {
      Finish(refusal);
    }
  });
}

void Read::Forward() {
  if (!finder_.worker().redis_reachable()) {
    OnForwarded(kNotSent, false);
    return;
  }
  // Only a hit needs a stamp. In a run of misses it is asked for afterwards, if at all.
  round_ = owner_.missing_lately_ && targets_.size() == 1 ? 0 : finder_.stamps().Ask();
  sequence_ = finder_.stamps().Sequence(*freshness_);
  request_->ForwardRead([this](std::string_view reply) {
    const bool hit = !IsUnavailable(reply) && ShowsHit(reply);
    owner_.missing_lately_ = !hit;
    if (hit && round_ == 0) round_ = finder_.stamps().Ask();
    if (finder_.stamps().Answered(round_)) {
      OnForwarded(reply, hit);
    } else {
      reply_ = reply;
      finder_.stamps().Await(round_, [this] { OnForwarded(reply_, ShowsHit(reply_)); });
    }
  });
}

void Read::OnForwarded(std::string_view reply, bool hit) {
  const bool unavailable = IsUnavailable(reply);
  const bool trusted = !unavailable && may_use_redis_ && layers_.empty() &&
                       std::ranges::all_of(targets_, [this](const Target& target) {
                         return finder_.Vouched(*freshness_, target, demand_);
                       });
  if (unavailable && !MustForward()) {
    request_->Authorize(*command_, [this](std::string_view refusal) {
      refusal.empty() ? FindValues() : Finish(refusal);
    });
    return;
  }
  const bool refused = IsError(reply) && (trusted || !reply.starts_with("-WRONGTYPE"));
  if (refused || (trusted && hit)) {
    if (!refused) finder_.tally().hits += targets_.size();
    Finish(reply);
    return;
  }
  if (answer_->name == "mget") TakeElements(reply, trusted);
  missed_in_redis_ = trusted && ProvesAbsence(targets_[0]);
  if (request_->session().tracking) {
    for (const Target& target : targets_) owner_.upkeep_.NoteTracked(target, sequence_);
  }
  FindValues();
}

bool Read::ShowsHit(std::string_view reply) {
  resp::Cursor elements(reply);
  if (answer_->name == "exists") return std::cmp_equal(elements.Next().number, targets_.size());
  if (answer_->name == "mget") {
    elements.Next();
    return std::ranges::none_of(targets_, [&](const Target& target) {
      return elements.Next().is_null() && target.mapped();
    });
  }
  // No reply for an absent key has a string with anything in it.
  if (reply[0] == '$' && reply[1] > '0') return true;
  std::string& absent = owner_.scratch_;
  absent.clear();
  answer_->Append({*command_, targets_, request_->session().protocol}, absent);
  return reply != absent;
}

// Whether a reply that shows no hit means that the key is absent, and not just the fields asked
// for.
bool Read::ProvesAbsence(const Target& target) const {
  if (targets_.size() > 1) return false;
  if (answer_->proves_absence) return true;
  if (target.view == nullptr || (answer_->name != "hget" && answer_->name != "hmget")) return false;
  const auto fields = std::span(command_->args).subspan(2);
  return std::ranges::any_of(target.view->columns, [&](uint32_t id) {
    const Column& column = target.view->schema->columns[id];
    return !column.nullable && std::ranges::count(fields, column.name) > 0;
  });
}

void Read::TakeElements(std::string_view reply, bool trusted) {
  resp::Cursor elements(reply);
  elements.Next();
  for (Target& target : targets_) {
    ValuePtr value = Value::FromReply(elements.NextElement());
    if (!target.mapped() || (trusted && value->exists())) target.value = std::move(value);
  }
}

void Read::FindValues() {
  error_.clear();
  schema_changed_ = false;
  missing_ = 0;
  for (size_t i = 0; i < targets_.size(); ++i) {
    Target& target = targets_[i];
    if (target.value) continue;
    // One that Redis has lost is loaded, so that it is stored again.
    const bool near = !missed_in_redis_ && freshness_->as_of >= demand_.as_of;
    if (const auto* entry = near ? finder_.FindNear(*freshness_, target.key) : nullptr) {
      ++finder_.tally().near_hits;
      target.value = entry->value;
      continue;
    }
    ++missing_;
    const auto found = [this, i](const Loaded& loaded) { OnFound(i, loaded); };
    if (missed_in_redis_) {
      finder_.Load(*freshness_, target, demand_, Finder::Store::kUnlessJustStored, found);
    } else {
      finder_.Find(*freshness_, target, demand_, found);
    }
  }
  if (missing_ == 0) Conclude();
}

void Read::OnFound(size_t index, const Loaded& loaded) {
  Target& target = targets_[index];
  target.value = loaded.value;
  if (!loaded.value) {
    // With the database down, an eventual read takes Redis's word for a table that is all there.
    const bool absent = demand_.level == Consistency::kEventual && may_use_redis_ &&
                        target.view != nullptr && target.view->complete() &&
                        finder_.worker().redis_reachable() && !loaded.schema_changed;
    if (!absent) error_ = loaded.error;
    schema_changed_ |= loaded.schema_changed;
  }
  if (--missing_ == 0) Conclude();
}

void Read::Conclude() {
  if (schema_changed_ && layers_.empty() && !MustForward() && !std::exchange(retried_, true)) {
    const Clock::time_point deadline = finder_.worker().now() + kSchemaPatience;
    finder_.barriers().AwaitUntil(SyncDepth::kCatalog, deadline, [this](bool) {
      for (Target& target : targets_) target.value = nullptr;
      if (Reclassify()) Route();
    });
    return;
  }
  if (!error_.empty()) {
    Finish(error_);
    return;
  }
  for (size_t i = 0; i < layers_.size(); ++i) {
    ValuePtr& value = targets_[i].value;
    if (layers_[i].apply) value = layers_[i].apply(value ? value : Value::Absent());
  }
  // One buffer for all reads stays in the processor's cache. Whoever is finished copies it first.
  std::string& reply = owner_.scratch_;
  reply.clear();
  answer_->Append({*command_, targets_, request_->session().protocol}, reply);
  Finish(reply);
  if (reply.capacity() > kKeptScratchBytes) std::string().swap(reply);
}

void Read::Finish(std::string_view reply) {
  if (answer_->uses_value() && !IsError(reply)) {
    for (const Target& target : targets_) owner_.upkeep_.NoteRead(target);
  }
  if (const OnReply done = std::exchange(done_, nullptr)) {
    done(reply);
  } else {
    request_->Finish(reply);
  }
  targets_.clear();
  layers_.clear();
  freshness_ = nullptr;
  if (reply_.capacity() > kKeptReplyBytes) std::string().swap(reply_);
  owner_.spare_.push_back(this);
}

}  // namespace freshet::gateway
