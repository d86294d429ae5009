#include "core/arena.h"

#include <algorithm>

namespace freshet {
namespace {

constexpr size_t kBlockBytes = size_t{64} << 10;
constexpr size_t kMaxSpareBlocks = 128;

}  // namespace

void Arena::Grow(size_t size) {
  if (size <= kBlockBytes && !spare_.empty()) {
    blocks_.push_back(std::move(spare_.back()));
    spare_.pop_back();
  } else {
    size = std::max(size, kBlockBytes);
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    blocks_.push_back({std::make_unique_for_overwrite<char[]>(size), size});
  }
  next_ = blocks_.back().bytes.get();
  end_ = next_ + blocks_.back().size;
}

void Arena::Clear() {
  for (Block& block : blocks_) {
    if (block.size == kBlockBytes && spare_.size() < kMaxSpareBlocks) {
      spare_.push_back(std::move(block));
    }
  }
  blocks_.clear();
  next_ = end_ = nullptr;
  used_bytes_ = 0;
}

}  // namespace freshet
