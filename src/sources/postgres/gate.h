#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/own_commits.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/position.h"

namespace freshet::postgres {

// Which transactions had ended at one moment: a result of pg_current_snapshot().
class Snapshot {
 public:
  // Throws kCorrupt.
  explicit Snapshot(std::string_view text);

  // The log gives only the low 32 bits of a transaction's id, so `xid` is taken to be the one
  // nearest to the snapshot.
  bool Sees(uint32_t xid) const;

 private:
  uint32_t first_unseen_ = 0;
  std::vector<uint32_t> running_;  // Sorted.
};

using Commits = OwnCommits<Lsn, Snapshot>;

// Tells one run of a server from any other.
std::string ReadServerIdentity(Connection& connection);

// Tells when committed transactions have become visible.
class Gate {
 public:
  Gate(Connection& connection, Commits& own)
      : connection_(connection), own_(own), server_(ReadServerIdentity(connection)) {}

  // Removes from `xids` those that are visible, with one query or none. Throws kConfig if they are
  // waiting for Freshet itself.
  void DropVisible(std::vector<uint32_t>& xids);

 private:
  Connection& connection_;
  Commits& own_;
  const std::string server_;
  const Clock::time_point connected_ = Clock::now();
  std::optional<Snapshot> snapshot_;
  Clock::time_point taken_;
};

// Finds an LSN that follows every visible commit, and that a log reader will reach at once.
class Barrier {
 public:
  explicit Barrier(Connection& connection) : connection_(connection) {}

  Lsn Take();
  // What was visible at the last Take().
  const std::string& snapshot() const { return snapshot_; }

 private:
  Connection& connection_;
  std::string snapshot_;  // What was visible when `lsn_` was found.
  Lsn lsn_ = 0;
};

// The error to give if, by the setting `standby_names`, commits would wait for a reader that calls
// itself `application`, while that reader waits for them to become visible.
std::optional<Error> FindStandbyConflict(std::string_view standby_names,
                                         std::string_view application);

}  // namespace freshet::postgres
