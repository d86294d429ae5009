#include "core/arena.h"

#include <algorithm>

namespace freshet {
namespace {

constexpr size_t kFirstBlockBytes = size_t{4} << 10;
constexpr size_t kBlockBytes = size_t{64} << 10;
constexpr size_t kMaxSpareBlocks = 128;

}  // namespace

void Arena::Grow(size_t size) {
  if (size <= kBlockBytes && !spare_.empty()) {
    blocks_.push_back(std::move(spare_.back()));
    spare_.pop_back();
  } else {
    // The first block is small, as many arenas hold a single row.
    size = std::max(size, blocks_.empty() ? kFirstBlockBytes : kBlockBytes);
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    blocks_.push_back({std::make_unique_for_overwrite<char[]>(size), size});
  }
  next_ = blocks_.back().bytes.get();
  end_ = next_ + blocks_.back().size;
}

size_t Arena::held_bytes() const {
  size_t bytes = spare_.size() * kBlockBytes;
  for (const Block& block : blocks_) bytes += block.size;
  return bytes;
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
