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

enum class ProgressOf : uint8_t { kView, kLinks, kRule };

// A store of keys and values that holds its own checkpoint. For one thread; every call may throw
// Error, after which the sink is of no use.
class Sink {
 public:
  virtual ~Sink() = default;

  // What stands in the way of holding `plan`. Changes nothing.
  virtual std::vector<Error> Check(const Plan& plan) = 0;

  // The first commit succeeds only if the checkpoint is still what this returned.
  virtual std::optional<Checkpoint> Load() = 0;

  // Puts a question to the process that a stamp names. Nothing if it is gone, or silent.
  virtual std::optional<std::vector<std::string>> AskLeader(uint64_t leader,
                                                            std::vector<std::string> question,
                                                            std::chrono::milliseconds timeout) = 0;

  // Writes. They take effect in order, all in one step, at the next Commit().
  virtual void Put(const View& view, std::string_view key, Row row, PutMode mode) = 0;
  virtual void Remove(std::string_view key) = 0;
  // Ends the life of a key that an application filled, and voids the loads of it under way.
  virtual void Invalidate(const View& rule, std::string_view key) = 0;
  virtual void VoidAllLeases() = 0;
  virtual void RemoveEvictionNote(std::string_view note) = 0;
  virtual void SetBypassed(bool bypassed) = 0;
  virtual void SetProgress(ProgressOf kind, const std::string& name, const Progress* progress) = 0;

  // A table's links are an ordered set of strings (pipeline/link_store.h). ResetLinks makes it
  // empty; without `keep` it removes the set itself.
  virtual void SetLink(const std::string& table, std::string_view link, bool present) = 0;
  virtual void ResetLinks(const std::string& table, bool keep) = 0;

  // The first commit must have no writes before it.
  // Sends the writes, on condition that the last commit is still the sink's last, and does not
  // wait. Commits before this one are durable when it returns. Throws kSinkLost.
  virtual void Commit(const Stamp& stamp, const std::string& position,
                      const std::map<std::string, uint64_t>& partial) = 0;

  // Waits until the last commit is durable.
  virtual void Drain() = 0;

  // Throws kSinkLost unless the sink still holds the last commit. No writes may be waiting.
  virtual void Probe() = 0;

  // Reads. They see every commit, and no write that is still waiting for one.

  // For each key, the view's columns as a row in `arena`, or null if they cannot be had.
  virtual std::vector<Row> Recall(const View& view, std::span<const std::string> keys,
                                  Arena& arena) = 0;

  // How the sink differs from each of `rows`, which the view must hold.
  virtual std::vector<Drift> Compare(const View& view, std::span<const Row> rows) = 0;

  // The next keys that start with `prefix`, some perhaps again. `cursor` is empty to start, and
  // empty after the last.
  virtual std::vector<std::string> ScanKeys(const std::string& prefix, std::string& cursor) = 0;

  // Up to `most` of them.
  virtual std::vector<std::string> EvictionNotes(size_t most) = 0;

  // The links with each prefix. Nothing if the set has been lost, or they are over `limit` in all.
  virtual std::optional<std::vector<std::vector<std::string>>> FindLinks(
      const std::string& table, std::span<const std::string> prefixes, size_t limit) = 0;
};

}  // namespace freshet
