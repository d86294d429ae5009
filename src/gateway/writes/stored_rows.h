#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "gateway/reads/read_services.h"
#include "gateway/writes/backlog.h"
#include "gateway/writes/job.h"
#include "gateway/writes/timed_lookup.h"
#include "redis/router.h"

namespace freshet::gateway {

// The row that a key's value shows, with NULL for what it does not. It points into `value` or
// `arena`. Null for an absent key, and for one that does not hold a row of this view.
Row RowOfValue(const View& view, const Value* value, Row key, Arena& arena);

// Finds the rows that write-behind writes start from, without the overlay. For one thread.
//
// A sum, a condition or a count needs the true row, so it comes from the database where Redis
// cannot vouch for it. If that is away too, a count goes by Redis alone, so that an outage refuses
// no plain write.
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
  Error Failure() const;

 private:
  // The two in the middle are for counts.
  enum class Need : uint8_t { kNothing, kExistence, kColumns, kTrueRow };

  Need NeedOf(const ClientWrite& write);
  bool IsSettled(const ClientWrite& write);
  bool Read(redis::Router& redis, std::span<ClientWrite* const> writes);
  size_t AskStamps(redis::Router& redis);
  bool Trusts(const Freshness& freshness, const View& view) const;
  void Load(const View& view, std::span<ClientWrite* const> writes, std::span<const size_t> which);

  ReadServices& services_;
  const Backlog& backlog_;
  const std::string checkpoint_;
  TimedLookup lookup_;
  std::vector<redis::Slot> anchors_;
  std::optional<Stamp> stamp_;
  Arena arena_;
  std::vector<std::unique_ptr<RowSet>> loaded_;
  std::vector<Need> needs_;
  std::vector<ValuePtr> values_;
  std::vector<Found> found_;
};

}  // namespace freshet::gateway
