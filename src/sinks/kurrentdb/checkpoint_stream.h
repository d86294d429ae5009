#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "sinks/checkpoint.h"
#include "sinks/kurrentdb/store.h"

namespace freshet::kurrentdb {

// What a replay must start from to give its events the ids and marks that they had.
struct Counts {
  struct Table {
    uint64_t changes = 0;
    uint64_t era = 0;  // Names the last truncation, or gap that called for a snapshot.

    bool operator==(const Table&) const = default;
  };

  uint64_t generation = 0;  // As in a Mark.
  std::map<std::string, Table, std::less<>> tables;

  bool operator==(const Counts&) const = default;
};

struct Saved {
  Checkpoint checkpoint;
  Counts counts;

  // Versioned JSON. Parse() throws kConfig for a format that it does not know.
  std::string Serialize() const;
  static Saved Parse(const std::string& text);

  bool operator==(const Saved&) const = default;
};

// The stream whose last event is the checkpoint. Each write expects the revision of the one before,
// which shuts out a process that has been replaced. `store` must outlive it.
class CheckpointStream {
 public:
  CheckpointStream(Store& store, std::string name) : store_(store), name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  std::optional<Saved> Load();
  // Both throw kFenced or kSinkLost unless the last event is the one last loaded or written.
  void Write(const Saved& saved);
  void Probe();

 private:
  [[noreturn]] void ThrowReplaced(const std::optional<StoredEvent>& last) const;
  void LimitLength();

  Store& store_;
  std::string name_;
  Revision revision_;
  Uuid id_{};
  bool limited_ = false;
};

}  // namespace freshet::kurrentdb
