#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "core/own_commits.h"
#include "sources/mysql/connection.h"
#include "sources/mysql/position.h"

namespace freshet::mysql {

// What was visible to SELECT at some moment.
struct Horizon {
  GtidSet gtids;     // MySQL.
  LogOffset offset;  // MariaDB.

  // Whether it has the transaction that ends at `end`.
  bool Includes(const Gtid& gtid, LogOffset end) const {
    return end <= offset || gtids.Contains(gtid);
  }
};

using Commits = OwnCommits<Place, Horizon>;

// Commits, and asks in the same round trip where the log ends and what is visible. Throws only if
// the COMMIT fails. `connection` must allow scripts.
std::optional<Commits::Receipt> CommitWithReceipt(Connection& connection);

// Tells whether logged transactions are visible to SELECT yet. Throws kLogLost if the server has
// forgotten transactions that were.
class Gate {
 public:
  // `connection` must outlive this object.
  Gate(Connection& connection, std::string server, std::shared_ptr<Commits> own);

  // The transaction that ends at `end` must become visible.
  void Require(LogOffset end) {
    required_ = end;
    open_ = false;
  }
  // It is the XA COMMIT of this id.
  void RequireXa(const std::string& name);

  // `gtids` has every transaction that was required. Asks the server only if it must.
  bool IsOpen(const GtidSet& gtids);

  // Asks the server.
  const Horizon& Refresh();

  // Call while idle. After a reset, the server leaves a reader waiting on the file that it deleted,
  // so this asks about once a second whether the log has gone back.
  void Watch(std::chrono::steady_clock::time_point now);

 private:
  bool XaCommitsAreVisible();

  Connection* connection_;
  std::string server_;
  std::shared_ptr<Commits> own_;
  std::chrono::steady_clock::time_point connected_ = std::chrono::steady_clock::now();
  bool open_ = true;
  LogOffset required_;
  Horizon visible_;
  std::chrono::steady_clock::time_point refreshed_;
  std::set<std::string> committing_;
  std::optional<std::chrono::steady_clock::time_point> xa_deadline_;
};

// The end of the log, once all before it is visible. The place has only its file and offset.
// Throws kUnavailable if that takes more than a few seconds.
Cursor AwaitVisibleEnd(Connection& connection);

}  // namespace freshet::mysql
