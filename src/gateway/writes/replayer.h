#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gateway/writes/journal.h"
#include "gateway/writes/queue_format.h"
#include "gateway/writes/row_store.h"
#include "gateway/writes/transactor.h"

namespace freshet::gateway {

// Brings queued writes into the database. It goes by the database's catalog, and not by the config,
// which may have changed since they were taken. For one thread.
class Replayer {
 public:
  // Gets each addition that has been committed: its number among the writes, and what it came to.
  using OnSum = std::function<void(size_t number, const QueuedWrite&, std::string_view sum)>;

  // Where Redis has lost writes from the middle of an epoch, the process that took them may still
  // have them, and those that follow would pass them over. It is given `gap_patience` to apply
  // them.
  Replayer(const Config& config, Source& source, std::chrono::seconds gap_patience = {});

  // Applies each write of `entries` that no process has applied, or keeps it as rejected. Throws
  // if the database takes no writes now. It is always safe to call again.
  void Apply(std::span<const QueueEntryPtr> entries, const OnSum& on_sum = nullptr);
  // How many writes the last Apply() dealt with, from its first on, even if it threw.
  size_t committed() const { return committed_; }
  void ForgetCatalog() { catalog_.reset(); }

  std::vector<Rejection> Rejections(const std::string& after, size_t most);
  // Applies a rejected write and forgets it, or throws why not.
  void Retry(const Rejection& rejection);
  void Drop(const Rejection& rejection);

 private:
  struct Step {
    QueuedWrite queued;
    const QueueEntry* entry = nullptr;
    uint64_t offset = 0;
    RowWrite write;
    std::string refusal;  // Set once it is known to be rejected.
  };

  // Thrown for the first step that follows a gap.
  struct Gap {
    const Step* step;
  };

  void Commit(std::span<Step> steps, RowStore::Pace pace);
  void RequireNoGap(std::span<const Step> steps, Journal::Offsets reached);
  RowWrite Bind(const QueuedWrite& queued);
  void ReadCatalog();

  Source& source_;
  const std::chrono::seconds gap_patience_;
  std::map<std::pair<std::string, uint64_t>, std::chrono::steady_clock::time_point> gaps_seen_;
  Journal journal_;
  Transactor sql_;
  RowStore store_;
  std::unique_ptr<Database> database_;
  bool installed_ = false;
  size_t committed_ = 0;
  Journal::Offsets reached_;  // By any process, as far as this Apply() has seen.
  bool has_journal_ = false;  // Whether the last transaction got its locks there.
  bool wary_ = false;         // A lock has been met, so only a write that is alone waits for one.
  std::optional<std::map<std::string, std::shared_ptr<const TableSchema>, std::less<>>> catalog_;
  std::map<std::string, Scope, std::less<>> scopes_;  // By descriptor.
  Arena arena_;
};

}  // namespace freshet::gateway
