#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>

#include "sources/postgres/position.h"

namespace freshet::postgres {

// Where the commits of one Source's writers end in the log, so that waiting for them takes no
// query. For any thread. A `server` is a result of kServerSql, since a failover can shorten the
// log.
class OwnCommits {
 public:
  static constexpr const char* kServerSql = "SELECT pg_catalog.pg_postmaster_start_time()";

  // `end` is 0 if it is not known.
  void Note(const std::string& server, Lsn end) {
    const std::scoped_lock lock(mutex_);
    if (server != server_) {
      in_doubt_ = true;
      server_ = server;
      end_ = 0;
    }
    in_doubt_ |= end == 0;
    end_ = std::max(end_, end);
  }

  // A place after them all, or else 0. The caller then finds the end of the log, and passes it to
  // Note(): it stands for the commits that were in doubt.
  Lsn Take(const std::string& server) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(in_doubt_, false) || server != server_ ? 0 : end_;
  }

 private:
  std::mutex mutex_;
  std::string server_;
  Lsn end_ = 0;
  bool in_doubt_ = false;
};

}  // namespace freshet::postgres
