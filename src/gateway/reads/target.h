#pragma once

#include <string_view>

#include "config/config.h"
#include "gateway/proxy/handler.h"
#include "gateway/reads/value.h"
#include "views/view.h"

namespace freshet::gateway {

// A key that a command names, and what it is mapped to. At most one of `view`, `query` and
// `dormant` is set.
struct Target {
  std::string_view key;
  const View* view = nullptr;
  const QueryEntry* query = nullptr;
  bool dormant = false;  // Its entry has no view now, as when the table is missing.
  ValuePtr value;        // Once it has been found.

  // Longer than any index holds, and so never sent where other clients would pay for it.
  bool too_long() const { return mapped() && key.size() > (size_t{16} << 10); }
  bool is_set() const { return view != nullptr && view->is_set(); }
  bool mapped() const { return view != nullptr || query != nullptr || dormant; }
};

// How fresh a read must be.
struct Demand {
  Consistency level = Consistency::kEventual;
  // It must see all that was committed before this.
  Clock::time_point as_of = Clock::time_point::min();
};

}  // namespace freshet::gateway
