#pragma once

#include <future>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sinks/search/bulk.h"
#include "sinks/search/generations.h"
#include "sinks/search/rejection_book.h"
#include "sinks/search/state.h"

namespace freshet::search {

// Makes commits durable, in this order:
//
//   1. The state is written with `ahead` raised, which fences, and gives a version.
//   2. The documents are sent under that version, while the caller prepares the next commit.
//   3. The commit's own state is written. In a backlog, that is step 1 of the next.
//   4. Links and aliases are made to follow it. The next leader does that again.
//
// For one thread. After a throw it is of no use.
class Committer {
 public:
  Committer(const Config& config, Client& client, const Generations& generations);
  ~Committer();
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;

  // The state that the next commit is to build on: without the indexes that are gone.
  std::optional<State> Load();

  // For the commit after the last. Its layout may name indexes before they are stored.
  State& staged() { return staged_; }
  Writes& writes() { return staged_writes_; }
  const Writes& writes() const { return staged_writes_; }

  // As in Sink. `changes` is CommitPoint's.
  void Commit(uint64_t changes);
  void Drain();
  void Probe();  // It leaves a commit that is under way alone.

  bool leads() const { return leads_; }
  const State& stored() const { return stored_; }
  RejectionBook& rejections() { return rejections_; }
  const RejectionBook& rejections() const { return rejections_; }

  // Lets searches of `index` see all that has been drained.
  void Refresh(const std::string& index);

 private:
  std::vector<Refusal> Send(std::span<const Write> writes);
  bool Overrule(std::vector<Refusal>& refusals);
  void AwaitDocuments();
  void Store(State state);
  void EditLinks();

  Client& client_;
  const Generations& generations_;
  StateStore store_;
  BulkSender sender_;
  RejectionBook rejections_;
  bool leads_ = false;
  State stored_;
  std::optional<State> pending_;  // The last commit's, until it is stored.
  State staged_;
  Writes pending_writes_;
  Writes staged_writes_;
  std::set<std::string, std::less<>> refreshed_;  // Indexes not written to since.
  std::future<std::vector<Refusal>> sending_;     // Last, so that it ends before what it uses.
};

}  // namespace freshet::search
