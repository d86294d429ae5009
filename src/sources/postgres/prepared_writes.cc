#include "sources/postgres/prepared_writes.h"

#include <fmt/core.h>

namespace freshet::postgres {
namespace {

// A plan for a small table scans it, and would be kept while the table grows.
constexpr std::chrono::seconds kPlanLife{1};
constexpr size_t kMostPlans = 64;

}  // namespace

std::string PreparedWrites::Call(const std::string& sql, std::span<const std::string> literals) {
  const auto [place, is_new] = numbers_.try_emplace(sql, next_number_);
  std::string call = is_new ? fmt::format("PREPARE write_{} AS {};", next_number_++, sql) : "";
  call += fmt::format("EXECUTE write_{}(", place->second);
  for (const std::string& literal : literals) call.append(literal).append(1, ',');
  call.back() = ')';
  return call;
}

std::string PreparedWrites::Opening(Clock::time_point now) {
  if (now < good_until_ && numbers_.size() < kMostPlans) return "";
  good_until_ = now + kPlanLife;
  numbers_.clear();
  return "DEALLOCATE ALL;";
}

}  // namespace freshet::postgres
