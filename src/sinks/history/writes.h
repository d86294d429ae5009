#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "sinks/history/record.h"

namespace freshet::history {

// What one commit stores. Its text is in `arena`.
struct Writes {
  struct Step {
    enum class Kind : uint8_t { kEvent, kBeginSnapshot, kEndSnapshot };

    Kind kind = Kind::kEvent;
    bool is_draft = false;  // `before` or `after` needs CompleteDraft().
    Record record;  // With no id. A snapshot's beginning or end has just a table and a time.
  };

  struct Link {
    enum class Kind : uint8_t { kAdd, kRemove, kRemoveAll };

    Kind kind = Kind::kAdd;
    std::string_view table;
    std::string_view bytes;
  };

  Arena arena;
  std::vector<Step> steps;
  std::vector<Link> links;
  std::optional<std::vector<std::string>> tables;  // Those followed from here on, after a start.
  int64_t start_us = 0;                            // Of that start.
  bool has_drafts = false;

  void Clear() {
    arena.Clear();
    steps.clear();
    links.clear();
    tables.reset();
    has_drafts = false;
  }
};

}  // namespace freshet::history
