#include "gateway/reads/stamps.h"

#include <algorithm>

#include "gateway/proxy/scatter.h"
#include "redis/anchors.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::milliseconds kAnchorPoll{20};
constexpr std::chrono::milliseconds kSettledAnchorPoll{250};

std::optional<Stamp> StampIn(std::string_view reply) {
  return Stamp::Parse(resp::Cursor(reply).Next().text);
}

}  // namespace

std::optional<Stamp> OldestStamp(std::span<const std::string> replies) {
  std::optional<Stamp> oldest;
  for (const std::string& reply : replies) {
    const std::optional<Stamp> stamp = StampIn(reply);
    if (!stamp || (oldest && oldest->epoch != stamp->epoch)) return std::nullopt;
    if (!oldest || stamp->sequence < oldest->sequence) oldest = stamp;
  }
  return oldest;
}

Stamps::Stamps(Worker& worker, const Config& config)
    : worker_(worker), nodes_(worker.nodes()), checkpoint_(config.OwnPrefix() + "checkpoint") {
  resp::AppendCommand(command_, {"HGET", checkpoint_, "stamp"});
  if (!config.keys.empty() || !config.invalidate.empty())
    worker_.After({}, [this] { LearnAnchors(); });
}

Stamps::Round Stamps::Ask() {
  if (std::exchange(asked_this_turn_, true)) return asked_;
  if (nodes_.cluster()) {
    AskAnchors();
  } else {
    worker_.SendRead(command_, [this, changes = nodes_.changes()](std::string_view reply) {
      OnStamp(StampIn(reply), changes);
    });
  }
  return ++asked_;
}

void Stamps::AskAnchors() {
  std::string command;
  if (anchors_.empty()) {
    ReadAnchors([this] { OnStamp(std::nullopt, 0); });
    return;
  }
  if (!last_) ReadAnchors([] {});
  const auto parts = std::make_shared<Gathering>(
      anchors_.size(), [this, asked = anchors_, changes = nodes_.changes()](auto replies) {
        OnStamp(Covers(asked) ? OldestStamp(replies) : std::nullopt, changes);
      });
  for (const redis::Slot slot : anchors_) {
    command.clear();
    resp::AppendCommand(command, {"HGET", redis::AnchorKey(checkpoint_, slot), "stamp"});
    worker_.SendRead(command, parts->Next());
  }
}

bool Stamps::Covers(const std::vector<redis::Slot>& anchors) const {
  return std::ranges::all_of(nodes_.primaries(), [&](Nodes::Id primary) {
    return std::ranges::any_of(anchors, [&](auto slot) { return nodes_.OwnerOf(slot) == primary; });
  });
}

void Stamps::ReadAnchors(Task then) {
  std::string command;
  resp::AppendCommand(command, {"HGET", checkpoint_, "anchors"});
  worker_.SendRead(command, [this, then = std::move(then)](std::string_view reply) {
    const resp::Token field = resp::Cursor(reply).Next();
    if (!field.is_error() && !field.is_null()) anchors_ = redis::DecodeAnchors(field.text);
    then();
  });
}

// So that it does not take a read that goes to the database to find them.
void Stamps::LearnAnchors() {
  const auto again = [this] {
    const bool settled = nodes_.cluster() && Covers(anchors_);
    worker_.After(settled ? kSettledAnchorPoll : kAnchorPoll, [this] { LearnAnchors(); });
  };
  if (nodes_.cluster()) {
    ReadAnchors(again);
  } else if (!nodes_.known()) {
    again();
  }
}

std::string Stamps::AnchorFor(std::string_view key) const {
  const redis::Slot own = redis::SlotOf(key);
  const auto anchor = std::ranges::find(anchors_, nodes_.OwnerOf(own),
                                        [this](redis::Slot slot) { return nodes_.OwnerOf(slot); });
  return redis::AnchorKey(checkpoint_, anchor == anchors_.end() ? own : *anchor);
}

void Stamps::OnStamp(const std::optional<Stamp>& stamp, uint64_t changes) {
  if (++answered_ == asked_) asked_this_turn_ = false;
  last_ = stamp;
  last_changes_ = changes;
  while (!waiters_.empty() && Answered(waiters_[0].first)) waiters_.Pop().second();
}

}  // namespace freshet::gateway
