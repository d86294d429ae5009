#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

namespace freshet {

// Bump allocation for one thread. Memory stays put until Clear(), also when the arena is moved.
class Arena {
 public:
  // Room for up to `size` bytes. Nothing is taken until Take() says how many were used.
  char* Reserve(size_t size) {
    if (next_ == nullptr || size > static_cast<size_t>(end_ - next_)) Grow(size);
    return next_;
  }

  // Takes the first `size` bytes of the last Reserve().
  std::string_view Take(size_t size) {
    const std::string_view taken(next_, size);
    next_ += size;
    used_bytes_ += size;
    return taken;
  }

  std::string_view Copy(std::string_view text) {
    text.copy(Reserve(text.size()), text.size());
    return Take(text.size());
  }

  // `count` default-constructed objects, which are never destroyed.
  template <typename T>
  T* Make(size_t count) {
    size_t room = (count * sizeof(T)) + alignof(T);
    const size_t reserved = room;
    void* start = Reserve(room);
    auto* objects = static_cast<T*>(std::align(alignof(T), count * sizeof(T), start, room));
    Take(reserved - room + (count * sizeof(T)));
    std::uninitialized_default_construct_n(objects, count);
    return objects;
  }

  size_t used_bytes() const { return used_bytes_; }
  size_t held_bytes() const;

  // Forgets everything, and keeps a few blocks for reuse.
  void Clear();

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;  // NOLINT(*-avoid-c-arrays): must not be zero-filled
    size_t size;
  };

  void Grow(size_t size);

  std::vector<Block> blocks_;
  std::vector<Block> spare_;
  char* next_ = nullptr;
  char* end_ = nullptr;
  size_t used_bytes_ = 0;
};

}  // namespace freshet
