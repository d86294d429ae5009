#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "config/config.h"
#include "sinks/checkpoint.h"
#include "sinks/search/client.h"

namespace freshet::search {

// One real index.
struct Generation {
  std::string index;  // Empty for none.
  // A write to a deleted index makes another of that name. Empty for one that is not Freshet's.
  std::string uuid;
  std::string adopted;  // For such a one, the UUIDs of what its name stood for.
  std::string ids;      // A hash of what its `_id`s are made of.
  bool hex = false;

  bool exists() const { return !index.empty(); }
  bool is_own() const { return !uuid.empty(); }
  bool operator==(const Generation&) const = default;
};

// What stands behind one configured name.
struct Target {
  Generation live;  // It has the alias.
  Generation next;  // It is being filled, and will have it.

  const Generation& newest() const { return next.exists() ? next : live; }
  bool operator==(const Target&) const = default;
};

struct Layout {
  std::map<std::string, Target, std::less<>> targets;  // By configured name.
  std::map<std::string, Generation> links;             // By table.

  std::set<std::string, std::less<>> Indexes() const;
  bool operator==(const Layout&) const = default;
};

// All that one commit stores in one step. Aliases and links are made to follow it afterwards.
struct State {
  Checkpoint checkpoint;
  Layout layout;
  std::string link_edits;  // The commit's, as links.h writes them.
};

// The alias of the index that holds states and rejections.
std::string StateAlias(const Config& config);

// The document that holds a State, which is also the fence.
class StateStore {
 public:
  explicit StateStore(const Config& config);

  // Throws kConfig for a format that this version does not know.
  std::optional<State> Read(Client& client);

  // Both throw kSinkLost or kFenced unless the document is as last read or written.
  void Write(Client& client, const State& state);
  void Confirm(Client& client) const;

  // Confirm(), unless Write() succeeded so lately that a request which starts now must end before
  // the server forgets the versions of what a later leader deletes. For any thread.
  void ConfirmIfOld(Client& client) const;

  // Makes the next Write() give a version above `version`.
  void Exceed(uint64_t version) { version_ = std::max(version_, version); }

  // For the documents written before the next Write(). Each Write() raises it: above any that an
  // earlier leader used, and to the time in microseconds, for when the state itself was lost.
  uint64_t version() const { return version_; }

 private:
  struct Revision {
    uint64_t sequence = 0;
    uint64_t term = 0;
    bool operator==(const Revision&) const = default;
  };

  static Revision RevisionOf(Json reply);
  void CreateStateIndex(Client& client) const;
  Error Lost(Client& client) const;

  const Config& config_;
  std::string path_;
  std::optional<Revision> revision_;
  uint64_t version_ = 0;
  Clock::time_point written_at_;
};

}  // namespace freshet::search
