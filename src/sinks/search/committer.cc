#include "sinks/search/committer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sinks/search/links.h"

namespace freshet::search {
namespace {

// Versions end at 2^63, and each commit needs a higher one.
constexpr uint64_t kHighestVersionOverruled = uint64_t{1} << 62;

}  // namespace

Committer::Committer(const Config& config, Client& client, const Generations& generations)
    : client_(client),
      generations_(generations),
      store_(config),
      sender_(*config.search),
      rejections_(config, client, sender_) {}

Committer::~Committer() { sender_.Cancel(); }

std::optional<State> Committer::Load() {
  std::optional<State> state = store_.Read(client_);
  if (state) generations_.ForgetLost(generations_.List(), *state);
  staged_ = stored_ = state.value_or(State());
  return state;
}

void Committer::Commit(uint64_t changes) {
  AwaitDocuments();
  // A write to an index that is about to be deleted could make it again.
  const auto indexes = staged_.layout.Indexes();
  staged_writes_.KeepOnly([&](std::string_view index) { return indexes.contains(index); });
  const bool has_documents = !staged_writes_.all().empty();
  if (pending_ || has_documents) {
    State last = pending_ ? *std::exchange(pending_, {}) : stored_;
    if (has_documents) last.checkpoint.ahead = std::max(last.checkpoint.ahead, changes);
    Store(std::move(last));
  }
  pending_ = staged_;
  staged_.link_edits.clear();
  std::swap(pending_writes_, staged_writes_);
  staged_writes_.Clear();
  if (!has_documents) return;
  for (const Write& write : pending_writes_.all()) {
    if (const auto index = refreshed_.find(write.index); index != refreshed_.end()) {
      refreshed_.erase(index);
    }
  }
  sending_ = std::async(std::launch::async, [this] { return Send(pending_writes_.all()); });
}

void Committer::Drain() {
  AwaitDocuments();
  if (pending_) Store(*std::exchange(pending_, {}));
}

std::vector<Refusal> Committer::Send(std::span<const Write> writes) {
  return sender_.Send(writes, store_.version(),
                      [this](Client& client) { store_.ConfirmIfOld(client); });
}

// A document with a higher version is a later leader's, and then writing the state fails. Or else
// it is from a writer whose clock is ahead, or from another program, and must not prevail.
bool Committer::Overrule(std::vector<Refusal>& refusals) {
  std::vector<const Write*> losers;
  std::vector<Write> again;
  std::erase_if(refusals, [&](const Refusal& refusal) {
    if (refusal.version == 0 || refusal.version > kHighestVersionOverruled) return false;
    store_.Exceed(refusal.version);
    losers.push_back(refusal.write);
    again.push_back(*refusal.write);
    return true;
  });
  if (again.empty()) return false;
  store_.Write(client_, stored_);
  for (Refusal& refusal : Send(again)) {
    refusal.write = losers[static_cast<size_t>(refusal.write - again.data())];
    refusals.push_back(std::move(refusal));
  }
  return true;
}

void Committer::AwaitDocuments() {
  if (!sending_.valid()) return;
  std::vector<Refusal> refusals = sending_.get();
  while (Overrule(refusals)) {
  }
  if (!refusals.empty()) {
    store_.Confirm(client_);
    // What the row held before would be found by searches, and be wrong.
    Writes removals;
    for (const Refusal& refusal : refusals) removals.Add({refusal.write->index, refusal.write->id});
    Send(removals.all());
  }
  rejections_.Update(pending_->layout, pending_writes_.all(), refusals);
}

void Committer::Store(State state) {
  std::optional<Listing> listing;
  if (!leads_ || state.layout != stored_.layout) listing.emplace(generations_.List());
  store_.Write(client_, state);
  stored_ = std::move(state);
  EditLinks();
  if (!std::exchange(leads_, true)) rejections_.Read();
  if (!listing) return;
  generations_.Reconcile(*listing, stored_.layout, staged_.layout);
  rejections_.Prune(stored_.layout);
  const auto indexes = stored_.layout.Indexes();
  std::erase_if(refreshed_, [&](const std::string& index) { return !indexes.contains(index); });
}

void Committer::EditLinks() {
  if (stored_.link_edits.empty()) return;
  Writes edits;
  LinkEdits::ToWrites(std::exchange(stored_.link_edits, {}), edits);
  const auto indexes = stored_.layout.Indexes();
  edits.KeepOnly([&](std::string_view index) { return indexes.contains(index); });
  for (const auto& [table, links] : stored_.layout.links) refreshed_.erase(links.index);
  const std::vector<Refusal> refusals = Send(edits.all());
  if (refusals.empty()) return;
  store_.Confirm(client_);
  throw Error(
      ErrorKind::kConfig,
      fmt::format("the index {} refuses links: {}", refusals[0].write->index, refusals[0].reason),
      "delete it, and keep index templates and other programs away from it");
}

void Committer::Probe() {
  store_.Confirm(client_);
  const Listing listing = generations_.List();
  State whole{.layout = stored_.layout};
  if (const auto lost = generations_.ForgetLost(listing, whole)) {
    throw Error(ErrorKind::kSinkLost,
                fmt::format("the index {} is gone, or has been restored", *lost), "none is needed");
  }
  for (const std::string& name : generations_.Misdirected(listing, stored_.layout)) {
    throw Error(ErrorKind::kSinkLost, fmt::format("the alias {} has been changed", name),
                "none is needed");
  }
}

void Committer::Refresh(const std::string& index) {
  if (!leads_ || refreshed_.insert(index).second) RefreshIndex(client_, index);
}

}  // namespace freshet::search
