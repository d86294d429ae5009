#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/schema.h"
#include "sources/mysql/connection.h"

namespace freshet::mysql {

// Finds stored text that does not convert to UTF-8 and back, and so differs from ColumnLiteral() of
// what it prints as. A legacy character set may have two codes for a character, and its unassigned
// codes print as a question mark.
class TwinCodes {
 public:
  // `connection` must outlive this object.
  explicit TwinCodes(Connection& connection) : connection_(&connection) {}

  // A condition for the values of `column` that print as `text`, unless ColumnLiteral() is the only
  // one. An index serves it only as far as the first doubtful character.
  std::optional<std::string> Printing(const Column& column, std::string_view text);

 private:
  // In UTF-8. Asks the server once for each character set.
  const std::vector<std::string>& DoubtfulIn(const std::string& charset);

  Connection* connection_;
  std::map<std::string, std::vector<std::string>> doubtful_;
};

}  // namespace freshet::mysql
