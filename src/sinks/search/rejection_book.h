#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string>

#include "sinks/search/bulk.h"
#include "sinks/search/state.h"

namespace freshet::search {

// One writer's notes of refused documents: each is a document beside the state, and is known here
// so that a write can clear it. Only the newest index behind a name has notes.
class RejectionBook {
 public:
  static constexpr size_t kMostNotes = 100'000;

  RejectionBook(const Config& config, Client& client, BulkSender& sender);

  size_t size() const { return notes_.size(); }

  void Read();
  // Notices those that `freshet rejected --drop` has removed.
  void Refresh();

  // Notes `refusals`, and clears the notes of the other `writes`. Throws kConfig past kMostNotes.
  void Update(const Layout& layout, std::span<const Write> writes,
              std::span<const Refusal> refusals);
  // Clears the notes of indexes that have been replaced.
  void Prune(const Layout& layout);

 private:
  Client& client_;
  BulkSender& sender_;
  std::string alias_;
  std::string writer_;
  absl::flat_hash_map<std::string, std::string> notes_;  // The index, by the note's `_id`.
};

}  // namespace freshet::search
