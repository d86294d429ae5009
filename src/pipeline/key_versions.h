#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace freshet {

// For each mapped key, the sequence number of the last commit that changes it, or a later one:
// keys share slots, so memory is fixed and an answer errs only towards "changed". The pipeline
// sets it before it sends the commit. Any thread may Get(); the rest is for the pipeline's.
class KeyVersions {
 public:
  using Slot = uint32_t;
  static constexpr size_t kSlots = size_t{1} << 18;

  static Slot SlotOf(std::string_view key) { return static_cast<Slot>(Hash(key) % kSlots); }

  uint64_t Get(Slot slot) const { return slots_[slot].load(std::memory_order_acquire); }
  uint64_t Get(std::string_view key) const { return Get(SlotOf(key)); }

  void Set(Slot slot, uint64_t sequence) {
    slots_[slot].store(sequence, std::memory_order_release);
    recent_[sets_++ % kRecent] = {slot, sequence};
  }

  void SetAll(uint64_t sequence);

  // Slot and version, in turn, for each Set() after `sequence`. Nothing if they are too many.
  std::optional<std::vector<uint64_t>> Since(uint64_t sequence) const;

 private:
  static constexpr size_t kRecent = size_t{1} << 15;

  std::vector<std::atomic<uint64_t>> slots_ = std::vector<std::atomic<uint64_t>>(kSlots);
  std::vector<std::pair<Slot, uint64_t>> recent_ = std::vector<std::pair<Slot, uint64_t>>(kRecent);
  size_t sets_ = 0;
};

}  // namespace freshet
