#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/error.h"
#include "core/event.h"
#include "sinks/checkpoint.h"
#include "views/plan.h"

namespace freshet {

// A gateway notes a key of a complete view in this set before it lets a client evict it, so that
// the key comes back even if that process dies. A note is a RandomToken() and then the key.
inline std::string EvictionNotesKey(const Config& config) { return config.OwnPrefix() + "evicted"; }

enum class PutMode : uint8_t {
  kAlways,     // With a fresh ttl, if the entry has one.
  kIfPresent,  // Keeps the key's expiry, and leaves an absent key absent.
};

enum class Drift : uint8_t { kNone, kMissing, kDifferent };

// Where a commit leaves the checkpoint.
struct CommitPoint {
  Stamp stamp;
  std::string position;
  std::map<std::string, uint64_t> partial;
  // For a sink that cannot store writes and checkpoint in one step. Before any write takes effect,
  // it raises the stored checkpoint's `ahead` to `changes`: the changes past the last commit's
  // position that the writes reflect. After the last, it stores all of this point, with `ahead`.
  uint64_t changes = 0;
  uint64_t ahead = 0;

  // It leaves `ahead` to the sinks that need it.
  void Update(Checkpoint& checkpoint) const {
    checkpoint.stamp = stamp;
    checkpoint.position = position;
    checkpoint.partial = partial;
  }
};

struct OwnGap {
  std::string table;
  std::string reason;  // Without a row's key.
};

// A store that holds its own checkpoint. For one thread; every call may throw Error, after which
// the sink is of no use. Opening it, Check(), Load() and the reads change nothing, so that commands
// can use them beside a running pipeline.
//
// Writes take effect in order at the next Commit(). Reads see every commit, and no write that is
// still waiting for one. A sink implements the groups below that its entries can need; the rest
// throw std::logic_error.
class Sink {
 public:
  virtual ~Sink() = default;

  // Every sink.

  // What stands in the way of holding `plan`. Asked again every two seconds while it runs.
  virtual std::vector<Error> Check(const Plan& plan) = 0;

  // This process has won the election. Called before Load(), to shut out the one before it.
  virtual void Claim() {}

  // The first commit succeeds only if the checkpoint is still what this returned.
  virtual std::optional<Checkpoint> Load() = 0;

  // Called once, between the first commit and the first write. `plan` outlives every later call.
  virtual void Begin(const Plan& /*plan*/) {}

  // A write. A null `progress` removes it.
  virtual void SetProgress(ProgressOf kind, const std::string& name, const Progress* progress) = 0;

  // Sends the writes, on condition that the last commit is still the sink's last, and need not
  // wait. Commits before this one are durable when it returns. The first has no writes before it.
  // Throws kSinkLost or kFenced. An idle pipeline commits twice a second if its position moves.
  virtual void Commit(const CommitPoint& point) = 0;

  // Waits until the last commit is durable.
  virtual void Drain() = 0;

  // Makes every durable commit visible to the sink's own readers. Called before `wait` is answered.
  virtual void Expose() {}

  // Throws kSinkLost unless the sink still holds the last commit. No writes may be waiting.
  virtual void Probe() = 0;

  // For a sink whose commits are dear: while more is ready to be read, a commit waits up to 250 ms
  // until it has this many writes.
  virtual size_t preferred_writes() const { return 0; }

  // What it has refused and keeps for `freshet rejected`. Asks no server.
  virtual uint64_t rejected() const { return 0; }

  // What Freshet has made in the sink, a line for each thing; removed too if `remove`.
  virtual std::vector<std::string> Installed(bool remove) = 0;

  // Feeds: writes.

  virtual void Append(const View& feed, const Event& event);
  virtual void NoteGap(const View& feed, const Gap& gap);
  // The gaps that the sink has found and reported by itself since the last call, for the status.
  // Asked after each commit.
  virtual std::vector<OwnGap> TakeOwnGaps() { return {}; }

  // Keys and values.

  // A set's row is added to its key.
  virtual void Put(const View& view, std::string_view key, Row row, PutMode mode);
  virtual void Remove(std::string_view key);

  // The copy of a view's rows starts, or with `resumed` goes on after a restart. A sink that builds
  // it anew beside the old one, putting and removing in both, returns true: there is then no sweep.
  // EndBuild() is a write, after the last row. A feed hears of its snapshot in the same way.
  virtual bool BeginBuild(const View& /*view*/, bool /*resumed*/) { return false; }
  virtual void EndBuild(const View& /*view*/) {}
  // A write: no entry maps `pattern` now. A sink that drops those keys whole returns true.
  virtual bool Retire(const KeyPattern& /*pattern*/) { return false; }

  // For each key, whether Patch() would leave it right.
  virtual std::vector<bool> CanPatch(const View& view, std::span<const std::string> keys);
  // A write of the cells of `row` that are not holes. It leaves an absent key absent.
  virtual void Patch(const View& view, std::string_view key, Row row);

  // For each key, the view's columns as a row in `arena`, or null if they cannot be had.
  virtual std::vector<Row> Recall(const View& view, std::span<const std::string> keys,
                                  Arena& arena);

  // How the sink differs from each of `rows`, which the view must hold.
  virtual std::vector<Drift> Compare(const View& view, std::span<const Row> rows);

  // The next keys that start with `prefix`, some perhaps again. `cursor` is empty to start, and
  // empty after the last.
  virtual std::vector<std::string> ScanKeys(const std::string& prefix, std::string& cursor);

  // Links, if Plan::keeps_links. A table's are an ordered set of byte strings
  // (pipeline/link_store.h).

  virtual void SetLink(const std::string& table, std::string_view link, bool present);
  // Makes the set empty; without `keep` it removes the set itself.
  virtual void ResetLinks(const std::string& table, bool keep);
  // The links with each prefix. Nothing if the set has been lost, or they are over `limit` in all.
  virtual std::optional<std::vector<std::vector<std::string>>> FindLinks(
      const std::string& table, std::span<const std::string> prefixes, size_t limit);

  // Redis alone.

  virtual void RemoveMember(const View& set, std::string_view key, std::string_view member);
  // The next members of each of `keys`, as in ScanKeys(), with a cursor for each.
  virtual std::vector<std::vector<std::string>> ScanMembers(const View& set,
                                                            std::span<const std::string> keys,
                                                            std::span<std::string> cursors);
  // Those of `keys` that exist, and are not of the type that a set or a stream can be added to.
  virtual std::vector<std::string> Misfits(const View& view, std::span<const std::string> keys);

  // Ends the life of a key that an application filled, and voids the loads of it under way.
  virtual void Invalidate(const View& rule, std::string_view key);
  virtual void VoidAllLeases() {}
  virtual void SetBypassed(bool bypassed);
  // Up to `most` of them.
  virtual std::vector<std::string> EvictionNotes(size_t /*most*/) { return {}; }
  virtual void RemoveEvictionNote(std::string_view note);

  // Puts a question to the process that a stamp names. Nothing if it is gone, or silent.
  virtual std::optional<std::vector<std::string>> AskLeader(uint64_t leader,
                                                            std::vector<std::string> question,
                                                            std::chrono::milliseconds timeout);
};

}  // namespace freshet
