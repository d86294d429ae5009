#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "sinks/history/file.h"

// Finds the events of a row, by a hash of its table and key.
//
// In one B-tree, each event with a random key would dirty a page of its own. So entries go to the
// small `recent_keys`, which a commit can afford to rewrite. A cursor circles through the hashes
// and moves what it passes into the large `keys`, many entries to a page. A lookup is two seeks.
namespace freshet::history {

int64_t HashOf(std::string_view table, std::string_view key);

// Collects the entries of one transaction.
class IndexAdditions {
 public:
  void Add(const Record& record);
  void Write(Connection& db, State& state);

 private:
  std::vector<std::pair<int64_t, int64_t>> entries_;
};

// Passes the events in `range` that concern the row to `visit`, which must not call this again.
// Returns false if `visit` did.
bool VisitRow(Connection& db, std::string_view table, std::string_view key, const Range& range,
              const Visitor& visit);

// Removes the entries under the row's hash whose events have gone.
void Unindex(Connection& db, State& state, std::string_view table, std::string_view key);

}  // namespace freshet::history
