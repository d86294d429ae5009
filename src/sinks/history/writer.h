#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/time.h"
#include "sinks/history/file.h"
#include "sinks/history/writes.h"

namespace freshet::history {

// Empty if the part has none.
std::string ReadCheckpoint(Connection& db, const std::string& part);

// The one connection by which a process writes a history file. Thread-safe: calls take turns.
class Writer {
 public:
  // A sink's view of the file.
  struct Part {
    std::string name;        // Empty unless several sinks share the source.
    std::string checkpoint;  // What the file must still hold. Empty for none.
    std::chrono::milliseconds keep{0};
  };

  // Creates the file if there is none.
  static std::shared_ptr<Writer> For(const std::string& path);

  explicit Writer(const std::string& path);

  // Durable when it returns. Both throw kFenced or kSinkLost if the part's checkpoint has changed,
  // and remove some of what `keep` has passed.
  void Commit(const Part& part, const Writes& writes, const std::string& checkpoint);
  void Probe(const Part& part);

  // As Sink::FindLinks.
  std::optional<std::vector<std::vector<std::string>>> FindLinks(
      const std::string& table, std::span<const std::string> prefixes, size_t limit);

 private:
  void Require(const Part& part);
  void FitCache(size_t steps);
  void LimitLog();

  std::mutex mutex_;
  std::unique_ptr<Connection> db_;
  Clock::time_point large_until_;
  bool cache_is_large_ = false;
  int log_pages_ = 0;
  int impatient_below_ = 0;  // Waiting for readers has failed, so the log may grow to this first.
};

}  // namespace freshet::history
