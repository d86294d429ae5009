#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "sinks/history/file.h"

// The only two ways in which events leave the history.
namespace freshet::history {

// Removes up to `most` of the oldest events, stopping at the first that is not before `cutoff_us`.
// The rows as they leave them stay in `baseline`. Runs inside the caller's transaction.
void Expire(Connection& db, State& state, int64_t cutoff_us, int64_t most);
bool HasExpiring(Connection& db, int64_t cutoff_us);

struct Forgotten {
  int64_t events = 0;
  std::set<std::string> other_keys;  // That the row had, before or after.
};

// Removes a key's events and baseline row, and rewrites the file so that none of their bytes stay.
// A change of key becomes the other key's insert or delete. Another process may be writing.
Forgotten Forget(const std::string& path, const std::string& table, const std::string& key);

}  // namespace freshet::history
