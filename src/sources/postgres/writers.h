#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sources/postgres/connection.h"

namespace freshet::postgres {

// Open transactions with changes that the log will not carry, because they came before their table
// was published or before the slot was made. A copy must not start until they have ended. They are
// watched, not locked out, so the application never waits; and they are remembered across calls,
// so that a table which is never without writers is still reached.
class EarlyWriters {
 public:
  // Notes those that are writing to `relations` now.
  void NoteAll(Connection& connection, std::span<const uint32_t> relations);
  // Notes those that are writing to any table of `publication` now.
  void NoteAll(Connection& connection, const std::string& publication);
  // Notes those that are older than their table's place in `publication`, whoever gave it that.
  void NoteOlder(Connection& connection, const std::string& publication);

  // Returns once all have ended, or throws kBusy after about a second.
  void Await(Connection& connection);

 private:
  void Note(Connection& connection, const std::string& condition, const std::string& parameter);

  std::vector<std::string> xids_;
};

}  // namespace freshet::postgres
