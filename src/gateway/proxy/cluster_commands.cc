#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "gateway/proxy/cluster_route.h"
#include "gateway/proxy/request_parser.h"

namespace freshet::gateway {
namespace {

constexpr std::string_view kCrossSlot =
    "-CROSSSLOT the keys of this command are in different slots of the Cluster behind Freshet; "
    "give them the same {hash tag}\r\n";

// Whether all keys are in `slot`, which is set to the first one's if it is empty.
bool InOneSlot(const Command& command, std::optional<redis::Slot>& slot) {
  return std::ranges::all_of(command.keys, [&](const KeyArg& key) {
    const redis::Slot own = redis::SlotOf(command.args[key.index]);
    slot = slot.value_or(own);
    return own == *slot;
  });
}

void AppendWords(std::string& out, std::span<const std::string_view> words) {
  for (const std::string_view word : words) resp::AppendBulk(out, word);
}

}  // namespace

const Command& ClusterRoute::TakeCommand(std::string_view& bytes) {
  size_t size = 0;
  RequestParser().Parse(bytes, command_, size);
  bytes.remove_prefix(size);
  around_.commands.Describe(command_);
  return command_;
}

void ClusterRoute::Send(std::string_view wire, OnReply done, bool impatient) {
  if (!done) done = [](std::string_view) {};
  if (identity_.own && impatient) done = InTurn(std::move(done));
  const Command& command = TakeCommand(wire);
  const Role role = command.info->role;
  std::optional<redis::Slot> slot;
  if (role == Role::kWatch && watch_) slot = watch_->slot;
  const bool together = InOneSlot(command, slot);
  if (!together || !slot) {
    const auto scatter = FindScatter(command);
    if (scatter && (scatter->reach == Reach::kKeys) != together) {
      SendScattered(command, *scatter, std::move(done), impatient);
      return;
    }
  }
  if (!together) {
    Refuse(std::string(kCrossSlot), std::move(done));
    return;
  }
  const Nodes::Id keyless = role == Role::kUnwatch && watch_ ? watch_->place.node : Home();
  if (role == Role::kUnwatch) watch_.reset();
  auto errand = std::make_shared<Errand>(Errand{.wire = std::string(command.wire),
                                                .done = std::move(done),
                                                .slot = slot,
                                                .impatient = impatient,
                                                .script = command.info->script,
                                                .watches = role == Role::kWatch && slot,
                                                .place = {keyless}});
  slot ? Dispatch(std::move(errand)) : Transmit(errand);
}

// A client's own route stays with the node that has its subscriptions and its name.
Nodes::Id ClusterRoute::Home() {
  if (!home_ || !hooks_.take_push || !nodes_.IsPrimary(*home_)) home_ = nodes_.home();
  return *home_;
}

void ClusterRoute::SendScattered(const Command& command, const Scatter& scatter, OnReply done,
                                 bool impatient) {
  if (command.is("info") || command.is("hello")) {
    done = [done = std::move(done)](std::string_view reply) { done(AsStandalone(reply)); };
  }
  switch (scatter.reach) {
    case Reach::kKeys:
      SendEachKey(command, scatter.merge, std::move(done), impatient);
      return;
    case Reach::kScan:
      SendScan(command, std::move(done));
      return;
    case Reach::kStandalone:
      SendTo(Home(), command.wire, std::move(done));
      return;
    case Reach::kDisabled:
      Refuse("-ERR This instance has cluster support disabled\r\n", std::move(done));
      return;
    case Reach::kRefused:
      Refuse(ErrorReply(fmt::format("ERR this '{}' would reach only one node of the Cluster behind "
                                    "Freshet; connect to the nodes themselves",
                                    scatter.name)),
             std::move(done));
      return;
    case Reach::kNodes:
      for (const Nodes::Id replica : nodes_.replicas()) {
        SendTo(replica, command.wire, [](std::string_view) {});
      }
      break;
    case Reach::kPrimaries:
    case Reach::kConnection:
      break;
  }
  const auto parts = Gathering::Merging(nodes_.primaries().size(), scatter.merge, std::move(done));
  for (const Nodes::Id primary : nodes_.primaries()) SendTo(primary, command.wire, parts->Next());
  if (scatter.reach == Reach::kConnection && !set_up_at_) set_up_at_ = nodes_.changes();
}

void ClusterRoute::SendToPrimaries(const std::function<std::string(std::string_view)>& make,
                                   OnReply done) {
  const auto parts = Gathering::Merging(nodes_.primaries().size(), Merge::kFirst, std::move(done));
  for (const Nodes::Id primary : nodes_.primaries()) {
    SendTo(primary, make(redis::TagOf(nodes_.LastSlotOf(primary))), parts->Next());
  }
}

void ClusterRoute::SendEachKey(const Command& command, Merge merge, OnReply done, bool impatient) {
  const auto arguments = std::span(command.args).subspan(1);
  const size_t step = command.is("mset") ? 2 : 1;
  if (arguments.size() % step != 0) {
    Refuse(ArityError(*command.info), std::move(done));
    return;
  }
  const auto parts = Gathering::Merging(arguments.size() / step, merge, std::move(done));
  for (size_t at = 0; at < arguments.size(); at += step) {
    auto errand = std::make_shared<Errand>(Errand{
        .done = parts->Next(), .slot = redis::SlotOf(arguments[at]), .impatient = impatient});
    resp::AppendHead(errand->wire, '*', static_cast<int64_t>(step) + 1);
    resp::AppendBulk(errand->wire, command.args[0]);
    AppendWords(errand->wire, arguments.subspan(at, step));
    Dispatch(std::move(errand));
  }
}

void ClusterRoute::SendScan(const Command& command, OnReply done) {
  const auto cursor = ParseNumber<uint64_t>(command.args.size() > 1 ? command.args[1] : "");
  const size_t count = nodes_.primaries().size();
  if (!cursor || *cursor % kMostScannedNodes >= count) {
    Refuse("-ERR invalid cursor\r\n", std::move(done));
    return;
  }
  std::string wire;
  resp::AppendHead(wire, '*', std::ssize(command.args));
  resp::AppendBulk(wire, "SCAN");
  resp::AppendBulk(wire, std::to_string(*cursor / kMostScannedNodes));
  AppendWords(wire, std::span(command.args).subspan(2));
  const uint64_t number = *cursor % kMostScannedNodes;
  SendTo(nodes_.primaries()[number], wire,
         [number, count, done = std::move(done)](std::string_view reply) {
           done(WithClusterCursor(reply, number, count));
         });
}

void ClusterRoute::SendBlock(std::string_view commands, OnReply done) {
  auto errand = std::make_shared<Errand>(
      Errand{.wire = std::string(commands), .block_size = 0, .place = {Home()}});
  if (watch_) errand->slot = watch_->slot;
  std::string refusal(watch_ && watch_->moved ? NullBlock() : "");
  for (; !commands.empty() && refusal.empty(); ++*errand->block_size) {
    const Command& command = TakeCommand(commands);
    if (!InOneSlot(command, errand->slot)) refusal = kCrossSlotBlock;
    if (!command.keys.empty() || !FindScatter(command)) continue;
    refusal = ErrorReply(
        fmt::format("EXECABORT Transaction discarded: '{}' cannot run inside MULTI on the Cluster "
                    "behind Freshet; send it by itself",
                    command.info->name));
  }
  if (!refusal.empty()) {
    Unwatch();
    Refuse(std::move(refusal), std::move(done));
    return;
  }
  errand->done = std::move(done);
  errand->guarded = watch_.has_value();
  if (watch_) errand->place = std::exchange(watch_, std::nullopt)->place;
  errand->slot ? Dispatch(errand) : Transmit(errand);
}

void ClusterRoute::Unwatch() {
  if (!watch_) return;
  SendTo(std::exchange(watch_, std::nullopt)->place.node, kUnwatchCommand, [](std::string_view) {});
}

void ClusterRoute::SendTo(Nodes::Id node, std::string_view wire, OnReply done) {
  Transmit(std::make_shared<Errand>(
      Errand{.wire = std::string(wire), .done = std::move(done), .place = {node}}));
}

void ClusterRoute::Refuse(std::string reply, OnReply done) {
  around_.loop.After({}, [reply = std::move(reply), done = std::move(done)] { done(reply); });
}

}  // namespace freshet::gateway
