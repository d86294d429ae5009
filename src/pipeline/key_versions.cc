#include "pipeline/key_versions.h"

namespace freshet {

void KeyVersions::SetAll(uint64_t sequence) {
  for (std::atomic<uint64_t>& slot : slots_) slot.store(sequence, std::memory_order_release);
}

std::optional<std::vector<uint64_t>> KeyVersions::Since(uint64_t sequence) const {
  size_t first = sets_;
  for (; first > 0 && recent_[(first - 1) % kRecent].second > sequence; --first) {
    if (sets_ - first + 1 == kRecent) return std::nullopt;
  }
  std::vector<uint64_t> changes;
  changes.reserve(2 * (sets_ - first));
  for (; first < sets_; ++first) {
    changes.insert(changes.end(),
                   {recent_[first % kRecent].first, recent_[first % kRecent].second});
  }
  return changes;
}

}  // namespace freshet
