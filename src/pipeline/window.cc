#include "pipeline/window.h"

#include <algorithm>
#include <utility>

namespace freshet {
namespace {

constexpr size_t kMostWindowCascades = 100'000;

// Debian's Abseil has a string_view of its own.
absl::string_view Lookup(std::string_view name) { return {name.data(), name.size()}; }

}  // namespace

Window::Window(Windows& windows, uint32_t table, PositionPtr barrier)
    : windows_(windows), table_(table), barrier_(std::move(barrier)) {
  windows_.open_.push_back(this);
}

Window::~Window() { std::erase(windows_.open_, this); }

size_t Window::Watch(const std::string& name) {
  const auto [entry, added] = numbers_.try_emplace(name, fates_.size());
  if (added) fates_.push_back(Fate::kUntouched);
  return entry->second;
}

bool Windows::Watches(uint32_t table) const {
  return std::ranges::any_of(open_, [&](const Window* window) { return window->table_ == table; });
}

bool Windows::Watches(uint32_t table, std::string_view name) const {
  return std::ranges::any_of(open_, [&](const Window* window) {
    return window->table_ == table && window->numbers_.contains(Lookup(name));
  });
}

void Windows::Note(uint32_t table, std::string_view name, Window::Fate fate) {
  for (Window* window : open_) {
    if (window->table_ != table) continue;
    const auto found = window->numbers_.find(Lookup(name));
    if (found == window->numbers_.end()) continue;
    window->fates_[found->second] = std::max(window->fates_[found->second], fate);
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
