#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

// Thread-safe logging to standard error. Lines never hold a password or a row's value.
namespace freshet::log {

enum class Level : uint8_t { kInfo, kWarning, kError };

void Write(Level level, std::string_view line);

// Starts each later line of the calling thread with `label`.
void SetLabel(std::string_view label);

// Keeps `line` on the terminal below the log, in place of the last one. Empty for none.
void SetFooter(std::string_view line);

template <typename... Args>
void Info(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Warning(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void Failure(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kError, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace freshet::log
