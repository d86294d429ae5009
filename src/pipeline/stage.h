#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "pipeline/key_versions.h"
#include "pipeline/window.h"
#include "sinks/sink.h"

namespace freshet {

// The writes that the next commit will make. Numbers the commits, and tells key versions and
// windows of each key before the sink has it.
class Stage {
 public:
  // `committed` is the sequence of the last commit sent; it outlives the stage, and only grows.
  Stage(Sink& sink, Windows& windows, KeyVersions& versions, std::atomic<uint64_t>& committed,
        Stamp stamp)
      : sink_(sink), windows_(windows), versions_(versions), committed_(committed), stamp_(stamp) {
    stamp_.sequence = durable_ = committed_;
  }

  // Stores `row`, which `view` must hold. An `on_demand` key is only kept up, never made.
  void Put(const View& view, Row row);
  void Remove(std::string_view key);
  void Invalidate(const View& rule, std::string_view key);
  // The key's row has changed, and will be written later.
  void Touch(std::string_view key);
  // Stores a row that has not changed, so that its key keeps its version.
  void Fill(const View& view, std::string_view key, Row row);

  // The sink, for a write of progress or links.
  Sink& Write() {
    ++writes_;
    return sink_;
  }

  size_t writes() const { return writes_; }
  uint64_t version(std::string_view key) const { return versions_.Get(key); }

  uint64_t committed() const { return stamp_.sequence; }
  uint64_t next() const { return stamp_.sequence + 1; }
  // The commit that holds, or will hold, all that has been staged.
  uint64_t needed() const { return writes_ == 0 ? committed() : next(); }
  uint64_t durable() const { return durable_; }
  Stamp StampOf(uint64_t sequence) const { return {stamp_.leader, stamp_.epoch, sequence}; }

  void Commit(const std::string& position, const std::map<std::string, uint64_t>& partial);
  void Drain();

 private:
  Sink& sink_;
  Windows& windows_;
  KeyVersions& versions_;
  std::atomic<uint64_t>& committed_;
  Stamp stamp_;
  uint64_t durable_ = 0;
  size_t writes_ = 0;
  std::string key_;
};

}  // namespace freshet
