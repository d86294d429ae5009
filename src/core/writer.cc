#include "core/writer.h"

#include <fmt/core.h>

namespace freshet {

Error WriteRefused(const std::string& reason) {
  return {ErrorKind::kRejected, "the database refused the write: " + reason,
          "correct the write, or the data that stands in its way"};
}

Error Misfit(const Column& column) {
  return {ErrorKind::kRejected,
          fmt::format("the value does not fit `{}`, which is {}", column.name, column.sql_type),
          "send a value that the column holds as it is"};
}

size_t SecondsDecimals(std::string_view time) {
  const size_t point = time.rfind('.');
  if (point == time.npos) return 0;
  time.remove_prefix(point + 1);
  return time.substr(0, time.find_first_not_of("0123456789")).find_last_not_of('0') + 1;
}

}  // namespace freshet
