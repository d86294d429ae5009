#pragma once

#include <cstddef>
#include <string_view>

#include "core/text.h"

namespace freshet {

// How to page, in the order of a table's key, through rows that another index finds. Sorting the
// matches that are left for each page costs the square of their number, and walking the key costs
// the table once. Either gives the same rows.
class Paging {
 public:
  struct Sizes {
    double matches = 0;
    double table_rows = 0;  // A guess will do.
  };

  // For a page after the first. `measure` gives the Sizes, and is called once for each `condition`.
  template <typename Measure>
  bool Walks(std::string_view condition, size_t page_rows, const Measure& measure) {
    if (const uint64_t hash = Hash(condition); hash != condition_) {
      sizes_ = measure();
      condition_ = hash;
    }
    return sizes_.matches * sizes_.matches > 2 * static_cast<double>(page_rows) * sizes_.table_rows;
  }

  // A first page: what was measured may be long out of date.
  void Forget() { condition_ = 0; }

 private:
  uint64_t condition_ = 0;
  Sizes sizes_;
};

}  // namespace freshet
