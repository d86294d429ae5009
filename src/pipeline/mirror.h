#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/row.h"
#include "pipeline/key_versions.h"
#include "sinks/checkpoint.h"
#include "views/plan.h"

// The gateway's view of the pipeline, which is the only writer of mapped keys.
//
// The pipeline numbers its commits to Redis, upwards for the life of a Plan, and each commit
// stores its Stamp in the field `stamp` of the hash `<Config::OwnPrefix()>checkpoint`. What was
// read of a key is good "as of sequence S":
//   - from Redis, where S is in the stamp read in the same round trip, if Vouches(stamp);
//   - from the database, where S is Mirror::ticket() taken before the query.
// It stays good while Freshness::Current(view, versions().Get(key), S), and is then no older than
// that Freshness's `as_of`. Take the Freshness first, and the key's version second.
namespace freshet {

// What is known about Redis at one moment. Immutable.
struct Freshness {
  static constexpr uint64_t kNotReady = UINT64_MAX;
  // Not ready either, and its keys may be of another entry's or another schema's making.
  static constexpr uint64_t kSuspect = UINT64_MAX - 1;

  std::shared_ptr<const Plan> plan;  // Never null.
  // For each view and rule of `plan`, the commit from which its keys are right, or kNotReady while
  // they are being rebuilt, and while this process has no running pipeline.
  std::shared_ptr<const std::vector<uint64_t>> ready_from;
  // Commit `stamp` holds all that the database committed before `as_of`.
  Stamp stamp;
  std::chrono::steady_clock::time_point as_of;
  bool bypassed = false;  // `freshet bypass on`: reads of every level go to the database.

  bool building = false;  // A view that is ready may still lack rows.

  bool Ready(const View& view) const { return (*ready_from)[view.id] < kSuspect; }
  bool Suspect(const View& view) const { return (*ready_from)[view.id] == kSuspect; }

  // False if Redis has been flushed or rolled back, or another pipeline writes to it.
  bool Vouches(const Stamp& read) const {
    return read.epoch == stamp.epoch && read.sequence >= stamp.sequence;
  }

  bool Current(const View& view, uint64_t key_version, uint64_t sequence) const {
    return sequence >= (*ready_from)[view.id] && sequence >= key_version;
  }
};

// How much a barrier waits for. Each includes the one before.
enum class SyncDepth : uint8_t {
  kOwnWrites,  // Redis holds what this process has committed, in the views that are Ready().
  kLog,        // And every other logged change.
  kCatalog,    // And a view that DDL has outdated, logged or not, is no longer Ready().
  kRebuilt,    // And the backfills and rebuilds that were due have ended.
};

// Rows that the gateway has loaded, for the pipeline to store.
struct Fill {
  std::shared_ptr<const Plan> plan;
  uint32_t view = 0;
  uint64_t ticket = 0;                 // Mirror::ticket(), taken before the query.
  std::shared_ptr<const RowSet> rows;  // Those that the view does not hold are passed over.
};

// Every call is thread-safe and returns at once.
class Mirror {
 public:
  virtual ~Mirror() = default;

  // Renewed by each barrier, and a few times within max_staleness. `generation` is one atomic load,
  // and changes whenever `freshness` does, so a loop can keep its own copy.
  virtual std::shared_ptr<const Freshness> freshness() const = 0;
  virtual uint64_t generation() const = 0;

  virtual const KeyVersions& versions() const = 0;

  // The last commit whose changes are all visible to SELECT.
  virtual uint64_t ticket() const = 0;

  // Whether this process runs the pipeline, rather than standing by.
  virtual bool leading() const = 0;

  // The barrier; concurrent callers share one query. `done(true)` comes when freshness().as_of is
  // later than this call, and `done(false)` if the pipeline is not running or stops first. While
  // the gate is shut neither comes, so callers need a deadline. `done` may run on any thread, even
  // before Sync returns, and must not block.
  virtual void Sync(SyncDepth depth, std::function<void(bool)> done) = 0;

  // Stores each row, with the entry's ttl, after a barrier and unless its key has changed since
  // the ticket. Dropped if too many are waiting.
  virtual void Offer(Fill fill) = 0;

  // Loads the rows of mapped keys and stores them afresh, trying again if they change meanwhile.
  virtual void Reload(std::vector<std::string> keys) = 0;
};

}  // namespace freshet
