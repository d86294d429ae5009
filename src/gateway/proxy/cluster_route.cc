#include "gateway/proxy/cluster_route.h"

#include <utility>

#include "redis/slots.h"

namespace freshet::gateway {
namespace {

// Together about two seconds, for a slot that is between two nodes.
constexpr int kMostRedirections = 100;
constexpr int kImmediateRedirections = 4;
constexpr std::chrono::milliseconds kRedirectionPause{20};
constexpr std::string_view kSlotMoving =
    "-TRYAGAIN the slot of these keys is moving between nodes; the command was not run\r\n";

}  // namespace

ClusterRoute::ClusterRoute(const Surroundings& around, const Link::Hooks& hooks,
                           const Identity& identity)
    : around_(around), nodes_(around.nodes), hooks_(hooks), identity_(identity) {}

void ClusterRoute::Close() {
  *open_ = false;
  ForEachLink([](Link& link) { link.Close(); });
}

void ClusterRoute::CheckSilence(std::optional<Clock::duration> patience) {
  ForEachLink([patience](Link& link) {
    link.CheckSilence(patience);
    if (link.silent()) link.GiveUp();
  });
  if (!set_up_at_ || *set_up_at_ == nodes_.changes()) return;
  if (const auto notify = hooks_.on_loss) notify({.was_ready = true});
}

Link* ClusterRoute::LinkTo(Nodes::Id node) {
  if (!*open_) return nullptr;
  if (node >= links_.size()) links_.resize(node + 1);
  if (!links_[node] && !set_up_at_) {
    links_[node] = std::make_unique<Link>(around_, hooks_, identity_, node);
  }
  return links_[node].get();
}

void ClusterRoute::Dispatch(ErrandPtr errand) {
  Traffic& traffic = traffic_[*errand->slot];
  const Nodes::Id owner = nodes_.OwnerOf(*errand->slot);
  if (traffic.under_way > 0 && (traffic.redirected || traffic.node != owner)) {
    traffic.waiting.push_back(std::move(errand));
    return;
  }
  ++traffic.under_way;
  traffic.node = owner;
  if (!errand->guarded) errand->place = {owner};
  Transmit(errand);
}

void ClusterRoute::Transmit(const ErrandPtr& errand) {
  Link* const link = LinkTo(errand->place.node);
  if (link == nullptr) {
    around_.loop.After({}, [this, open = open_, errand] {
      *open ? Finish(errand, kNotSent) : errand->done(kNotSent);
    });
    return;
  }
  const auto answered = [this, errand](std::string_view reply) { OnAnswer(errand, reply); };
  if (errand->place.asking) link->Send(redis::kAsking, nullptr);
  if (!errand->block_size) {
    link->Send(errand->wire, answered, errand->impatient);
    return;
  }
  errand->refusal.clear();
  const auto queued = [errand](std::string_view reply) {
    if (IsError(reply) && errand->refusal.empty()) errand->refusal = reply;
  };
  // The bytes go with MULTI, and the other calls only take a reply each.
  link->Send("*1\r\n$5\r\nMULTI\r\n" + errand->wire, queued);
  for (size_t i = 0; i < *errand->block_size; ++i) link->Send("", queued);
  link->Send("*1\r\n$4\r\nEXEC\r\n", answered);
}

void ClusterRoute::OnAnswer(const ErrandPtr& errand, std::string_view reply) {
  const std::string refusal = std::move(errand->refusal);
  if (!refusal.empty() && reply.starts_with("-EXECABORT")) reply = refusal;
  if (reply[0] == '-' && Redirect(errand, reply)) return;
  const Place place = errand->place;
  if (errand->watches && !IsError(reply)) {
    const bool moved = watch_ && (watch_->moved || watch_->place != place);
    if (moved && watch_->place.node != place.node) Unwatch();
    watch_ = Watch{*errand->slot, place, moved};
  }
  // The stamps that vouch for a read are those of the present primaries.
  const bool deposed = errand->impatient && !place.asking && !nodes_.IsPrimary(place.node);
  Finish(errand, deposed ? kNotSent : reply);
}

// Returns whether it has seen to the errand.
bool ClusterRoute::Redirect(const ErrandPtr& errand, std::string_view reply) {
  const auto redirect = redis::Redirect::Parse(reply, nodes_.host(errand->place.node));
  if (!redirect && !reply.starts_with("-TRYAGAIN Multiple keys")) return false;
  // A script could name any address, and would be sent the logins.
  const bool believed = !errand->script || identity_.own;
  std::optional<Nodes::Id> node;
  if (redirect) node = believed ? nodes_.Enlist(redirect->host) : nodes_.Find(redirect->host);
  if (redirect && !redirect->ask) believed ? nodes_.Moved(redirect->slot, *node) : nodes_.Doubt();
  if (errand->guarded) {
    Finish(errand, NullBlock());
    return true;
  }
  Traffic* const traffic = errand->slot ? &traffic_[*errand->slot] : nullptr;
  // An errand that waits must have none behind it, and Freshet has other ways to an answer.
  const bool may_wait = traffic != nullptr && traffic->under_way == 1 && !identity_.own;
  if (++errand->attempts > kMostRedirections || (!node && !may_wait)) {
    Finish(errand, identity_.own ? kNotSent : kSlotMoving);
    return true;
  }
  if (traffic != nullptr) traffic->redirected = true;
  errand->place = node ? Place{*node, redirect->ask} : Place{nodes_.OwnerOf(*errand->slot)};
  if (node && errand->attempts <= kImmediateRedirections) {
    Transmit(errand);
  } else {
    around_.loop.After(kRedirectionPause, [this, open = open_, errand] {
      *open ? Transmit(errand) : errand->done(kNotSent);
    });
  }
  return true;
}

void ClusterRoute::Finish(const ErrandPtr& errand, std::string_view reply) {
  if (const auto traffic = errand->slot ? traffic_.find(*errand->slot) : traffic_.end();
      traffic != traffic_.end() && --traffic->second.under_way == 0) {
    std::vector<ErrandPtr> waiting = std::move(traffic->second.waiting);
    traffic_.erase(traffic);
    for (ErrandPtr& next : waiting) Dispatch(std::move(next));
  }
  errand->done(reply);
}

OnReply ClusterRoute::InTurn(OnReply done) {
  turns_.Push({.done = std::move(done)});
  return [this, number = first_turn_ + turns_.size() - 1](std::string_view reply) {
    turns_[number - first_turn_].reply = reply;
    while (!turns_.empty() && turns_[0].reply) {
      const Turn turn = turns_.Pop();
      ++first_turn_;
      turn.done(*turn.reply);
    }
  };
}

}  // namespace freshet::gateway
