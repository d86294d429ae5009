#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace freshet {

// For each mapped key, the sequence number of the last commit that changes it, or a later one:
// keys share slots, so memory is fixed and an answer errs only towards "changed". The pipeline
// sets it before it sends the commit. Any thread may read.
class KeyVersions {
 public:
  using Slot = uint32_t;

  static Slot SlotOf(std::string_view key) { return static_cast<Slot>(Hash(key) % kSlots); }

  uint64_t Get(Slot slot) const { return slots_[slot].load(std::memory_order_acquire); }
  uint64_t Get(std::string_view key) const { return Get(SlotOf(key)); }
  void Set(Slot slot, uint64_t sequence) {
    slots_[slot].store(sequence, std::memory_order_release);
  }

 private:
  static constexpr size_t kSlots = size_t{1} << 18;

  std::vector<std::atomic<uint64_t>> slots_ = std::vector<std::atomic<uint64_t>>(kSlots);
};

}  // namespace freshet
