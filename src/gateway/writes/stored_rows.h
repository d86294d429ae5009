#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "gateway/reads/read_services.h"
#include "gateway/writes/backlog.h"
#include "gateway/writes/job.h"
#include "redis/router.h"

namespace freshet::gateway {

// The row that a key's value shows, with NULL for what it does not. It points into `value` or
// `arena`. Null for an absent key, and for one that does not hold a row of this view.
Row RowOfValue(const View& view, const Value* value, Row key, Arena& arena);

// Finds the rows that write-behind writes start from, without the overlay. For one thread.
//
// A sum or a condition needs the true row, so it comes from the database where Redis cannot vouch
// for it. A count of fields goes by Redis alone, so that a plain write never waits for SQL.
class StoredRows {
 public:
  struct Found {
    Row row = nullptr;
    bool known = true;
    Clock::time_point as_of;
  };

  StoredRows(Source& source, ReadServices& services, const Backlog& backlog);

  // One for each write, valid until the next call. Throws only if Redis fails.
  const std::vector<Found>& Find(redis::Router& redis, std::span<ClientWrite* const> writes);

  // Why a row is not known.
  const Error& failure() const { return failure_.value(); }

 private:
  enum class Need : uint8_t { kNothing, kExistence, kCached, kTrueRow };

  Need NeedOf(const ClientWrite& write);
  size_t AskStamps(redis::Router& redis);
  bool Trusts(const Freshness& freshness, const View& view) const;
  void Load(const View& view, std::span<ClientWrite* const> writes, std::span<const size_t> which);

  Source& source_;
  ReadServices& services_;
  const Backlog& backlog_;
  const std::string checkpoint_;
  std::unique_ptr<Database> database_;
  std::optional<Error> failure_;
  Clock::time_point failed_at_;
  std::vector<redis::Slot> anchors_;
  std::optional<Stamp> stamp_;
  RowSet rows_;
  std::vector<Need> needs_;
  std::vector<ValuePtr> values_;
  std::vector<Found> found_;
};

}  // namespace freshet::gateway
