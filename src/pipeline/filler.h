#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "pipeline/context.h"
#include "pipeline/ledger.h"
#include "pipeline/mirror.h"

namespace freshet {

// Stores rows that the gateway offers, and loads the keys that it asks for. These reads may have
// begun at any time, so key versions stand in for a Window.
class Filler final : public Job {
 public:
  Filler(Context& context, Ledger& ledger) : context_(context), ledger_(ledger) {}

  void Offer(Fill fill);
  void Reload(std::string key);

  // Reloads the keys of eviction notes, and removes the notes. Called every second or two: by a
  // note's second look its eviction has happened, and by its third the reload is stored.
  void LookAtEvictionNotes();
  // Whether the notes that an earlier session left are still being seen to.
  bool recovering() const { return recovering_; }

  // The keys that have been asked for and not yet stored.
  std::vector<std::string> Unfinished() const;

  bool Begin() override;
  bool Finish(const Position* position) override;

 private:
  struct Pending {
    Fill fill;
    bool reloaded = false;
  };

  void ReadReloads();
  Context& context_;
  Ledger& ledger_;
  std::deque<std::string> reloads_;
  std::map<std::string, int> retries_;
  std::vector<Pending> queued_;
  size_t queued_bytes_ = 0;
  std::vector<Pending> waiting_;  // For `barrier_`.
  PositionPtr barrier_;
  bool looked_ = false;
  bool recovering_ = false;
  bool notes_pending_ = false;  // Their keys are still among the reloads.
  std::set<std::string> seen_notes_;
  std::set<std::string> reloaded_notes_;
};

}  // namespace freshet
