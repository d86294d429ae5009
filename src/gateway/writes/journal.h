#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/source.h"
#include "core/writer.h"

namespace freshet::gateway {

// A write-behind write that the database refused.
struct Rejection {
  std::string id;  // Sorts as the queue does.
  std::string reason;
  std::string write;  // In the queue's format.
  std::string key;    // Set by List().
};

// Write-behind's two tables: how far each epoch of the queue has been applied, and the rejected
// writes. They change in the transaction that applies the writes, which is what makes that happen
// exactly once. Calls throw as Writer does.
class Journal {
 public:
  using Offsets = std::map<std::string, uint64_t, std::less<>>;  // By epoch.

  explicit Journal(const Config& config);

  const std::vector<OwnTable>& tables() const { return tables_; }
  void Install(Writer& writer) const;

  // Locks and reads the offsets of the epochs that `wanted` has. New ones are left out.
  Offsets LockOffsets(Writer& writer, const Offsets& wanted) const;
  // Moves offsets forward from `locked`. Throws kBusy if another process began an epoch first.
  void Advance(Writer& writer, const Offsets& locked, const Offsets& to) const;

  void Keep(Writer& writer, std::span<const Rejection> rejections) const;
  // Removes one. False if it has gone already.
  bool Take(Writer& writer, const Rejection& rejection) const;
  // The oldest after the id `after`, a page at a time.
  std::vector<Rejection> List(Writer& writer, Database& database, const std::string& after,
                              size_t most) const;

 private:
  const OwnTable& offsets() const { return tables_[0]; }
  const OwnTable& rejected() const { return tables_[1]; }

  std::vector<OwnTable> tables_;
};

}  // namespace freshet::gateway
