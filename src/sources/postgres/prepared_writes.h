#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "core/time.h"

namespace freshet::postgres {

// The statements that one writer has prepared, which saves the server a third of its work on a
// small batch. They are prepared in SQL, so that it takes no round trip. Runs nothing itself.
class PreparedWrites {
 public:
  // Statements that run `sql` with these literals as its arrays of text, $1 and so on. The last
  // gives the result.
  std::string Call(const std::string& sql, std::span<const std::string> literals);

  // What a transaction must run first.
  std::string Opening(Clock::time_point now);
  // For when the result of a Call() may not have been run.
  void Doubt() { good_until_ = {}; }

 private:
  std::map<std::string, uint64_t> numbers_;  // By statement.
  uint64_t next_number_ = 0;
  Clock::time_point good_until_;
};

}  // namespace freshet::postgres
