#include "pipeline/window.h"

#include <algorithm>
#include <utility>

namespace freshet {
namespace {

constexpr size_t kMostWindowCascades = 100'000;

// Debian's Abseil has a string_view of its own.
absl::string_view Lookup(std::string_view name) { return {name.data(), name.size()}; }

}  // namespace

Window::Window(Windows& windows, uint32_t table, PositionPtr barrier, const std::vector<Row>* rows,
               const ColumnIds* key)
    : windows_(windows), table_(table), barrier_(std::move(barrier)), rows_(rows), key_(key) {
  windows_.open_.push_back(this);
}

Window::~Window() { std::erase(windows_.open_, this); }

size_t Window::Watch(const std::string& name) {
  const auto [entry, added] = numbers_.try_emplace(name, fates_.size());
  if (added) fates_.push_back(Fate::kUntouched);
  return entry->second;
}

Window::Fate* Window::Find(std::string_view name) {
  if (rows_ != nullptr && row_numbers_.empty()) {
    for (const Row row : *rows_) row_numbers_.push_back(Watch(Pack(row, *key_)));
  }
  const auto found = numbers_.find(Lookup(name));
  return found == numbers_.end() ? nullptr : &fates_[found->second];
}

std::vector<Row> Window::UntouchedRows() const {
  if (row_numbers_.empty()) return *rows_;
  std::vector<Row> rows;
  for (size_t i = 0; i < row_numbers_.size(); ++i) {
    if (fates_[row_numbers_[i]] == Fate::kUntouched) rows.push_back((*rows_)[i]);
  }
  return rows;
}

bool Windows::Watches(uint32_t table) const {
  return std::ranges::any_of(open_, [&](const Window* window) { return window->table_ == table; });
}

bool Windows::Watches(uint32_t table, std::string_view name) const {
  return std::ranges::any_of(open_, [&](Window* window) {
    return window->table_ == table && window->Find(name) != nullptr;
  });
}

void Windows::Note(uint32_t table, std::string_view name, Window::Fate fate) {
  for (Window* window : open_) {
    if (window->table_ != table) continue;
    if (Window::Fate* const known = window->Find(name)) *known = std::max(*known, fate);
  }
}

void Windows::NoteCascade(uint32_t table, const std::string& link_prefix) {
  for (Window* window : open_) {
    if (window->table_ != table || window->overflowed_) continue;
    window->cascades_.insert(link_prefix);
    window->overflowed_ = window->cascades_.size() > kMostWindowCascades;
  }
}

}  // namespace freshet
