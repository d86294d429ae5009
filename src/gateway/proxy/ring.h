#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace freshet::gateway {

// A queue with access by index. Unlike a deque, it allocates nothing when empty or at a steady
// size.
template <typename T>
class Ring {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  T& operator[](size_t index) { return items_[(head_ + index) & mask_]; }

  void Push(T item) {
    if (size_ == items_.size()) Grow();
    (*this)[size_++] = std::move(item);
  }

  T Pop() {
    T item = std::move((*this)[0]);
    head_ = (head_ + 1) & mask_;
    --size_;
    return item;
  }

 private:
  void Grow() {
    std::vector<T> larger(std::max<size_t>(2, 2 * size_));
    for (size_t i = 0; i < size_; ++i) larger[i] = std::move((*this)[i]);
    items_ = std::move(larger);
    head_ = 0;
    mask_ = items_.size() - 1;
  }

  std::vector<T> items_;
  size_t head_ = 0;
  size_t size_ = 0;
  size_t mask_ = 0;
};

}  // namespace freshet::gateway
