#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinks/search/cluster.h"
#include "sinks/search/state.h"
#include "views/view.h"

// The lives of the real indexes behind configured names.
namespace freshet::search {

// Equal for views that give a row the same `_id`.
std::string IdScheme(const View& view);

class Generations {
 public:
  Generations(const Config& config, Client& client);

  Listing List() const { return {client_, config_}; }

  // An error if the entry's name is a stranger's, and it may not adopt that.
  std::optional<Error> Trespass(const Listing& listing, const KeyEntry& entry) const;
  // An error if the server says that it would not make the view's index. It makes nothing.
  std::optional<Error> TryOut(const View& view) const;

  // An empty index, with no alias yet.
  Generation Create(const View& view) const;
  Generation CreateForLinks() const;
  // For a view that does not start with a build: whatever has its name, or else an index that is
  // made for it. Several writers may ask at once, and for them it replaces an index that was made
  // from other `mappings` or `settings`.
  Generation Attach(const View& view) const;

  // Takes the indexes that are gone, or have been restored from a snapshot, out of `state`, and
  // owes their rows again. Returns the name of one, or nothing if all are as they were left.
  std::optional<std::string> ForgetLost(const Listing& listing, State& state) const;
  // A configured name that does not stand for its live index.
  std::vector<std::string> Misdirected(const Listing& listing, const Layout& layout) const;

  // Moves aliases to the live indexes of `stored`, and deletes the indexes that neither layout
  // has. `listing` must be from before `stored` was written: it then shows none of a later leader.
  void Reconcile(const Listing& listing, const Layout& stored, const Layout& staged) const;

 private:
  const KeyEntry* EntryOf(std::string_view name) const;
  std::string Definition(const View& view) const;
  void MapNewColumns(const View& view, const std::string& index) const;
  Generation Make(const std::string& index, const std::string& definition) const;
  Generation MakeFor(const View& view, const std::string& index,
                     const std::string& definition) const;
  Error Unmakeable(const View& view) const;  // By the last reply.

  const Config& config_;
  Client& client_;
  std::string prefix_;
};

}  // namespace freshet::search
