#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/context.h"
#include "views/key_pattern.h"

namespace freshet {

// Finds the keys that no row accounts for, in one scan of the sink however many views it covers.
//
// Asking the database about every key would read each table a second time. So the walk of the rows
// adds each key's hash to a bucket, a first scan subtracts the sink's keys, and only the keys of
// buckets that do not come to zero are asked about, in a second scan.
class KeySweep {
 public:
  struct Orphan {
    const View* view;  // Null if the key was doomed.
    std::string key;
    std::string member;  // If the view is a set.

    void Remove(Stage& stage) const;
  };

  explicit KeySweep(Context& context) : context_(context) {}

  // Before the first Read(): keys of `view` are orphans unless it holds their row.
  void Cover(const View& view);
  // Keys of `pattern` are all orphans, but for those of another view or of a query.
  void Doom(const KeyPattern& pattern, std::span<const std::string> spared = {});
  // Rows of a covered view. Leaving some out costs time, and nothing else.
  void Expect(const View& view, std::span<const Row> rows);

  // Takes the next step, which may open a window.
  void Read();
  const Window* window() const { return window_ ? &*window_ : nullptr; }
  // The orphans of the step, once its window has been passed. Closes the window.
  std::vector<Orphan> Take();

  bool done() const {
    return (phase_ == Phase::kDone || views_.empty()) && suspects_.empty() && orphans_.empty();
  }

 private:
  enum class Phase : uint8_t { kCount, kFind, kDone };

  void Scan();
  void ScanMembers();
  void Count(Orphan item);
  void EndScan();
  bool IsSpared(const std::string& key) const;
  void AskDatabase();
  uint64_t& Bucket(uint64_t hash);

  Context& context_;
  PatternIndex patterns_;
  std::vector<const View*> views_;  // For each of `patterns_`; null if it is doomed.
  std::vector<std::string> spared_;
  std::vector<uint64_t> buckets_;
  Phase phase_ = Phase::kCount;
  std::string cursor_;
  std::deque<Orphan> sets_;  // Whose members are still to be scanned, each with its cursor.
  std::deque<Orphan> suspects_;
  std::vector<Orphan> orphans_;
  std::optional<Window> window_;
};

}  // namespace freshet
