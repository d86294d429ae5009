#include "core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <array>
#include <memory>
#include <mutex>
#include <string>

namespace freshet::log {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

struct Footer {
  std::mutex mutex;
  std::string line;
};

Footer& TheFooter() {
  static Footer footer;
  return footer;
}

std::string& TheLabel() {
  thread_local std::string label;
  return label;
}

}  // namespace

void SetLabel(std::string_view label) { TheLabel() = std::string(label) + ": "; }

void SetFooter(std::string_view line) {
  Footer& footer = TheFooter();
  const std::scoped_lock lock(footer.mutex);
  footer.line = line;
  fmt::print(stderr, "{}{}", kEraseLine, line);
}

void Write(Level level, std::string_view line) {
  static const std::shared_ptr<spdlog::logger> kLogger = [] {
    auto logger = spdlog::stderr_color_mt("freshet");
    logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
    return logger;
  }();
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  Footer& footer = TheFooter();
  const std::scoped_lock lock(footer.mutex);
  if (!footer.line.empty()) fmt::print(stderr, "{}", kEraseLine);
  kLogger->log(kLevels.at(static_cast<size_t>(level)), TheLabel() + std::string(line));
  if (!footer.line.empty()) fmt::print(stderr, "{}", footer.line);
}

}  // namespace freshet::log
