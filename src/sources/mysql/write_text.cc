#include "sources/mysql/write_text.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>

#include "core/decimal.h"
#include "core/text.h"
#include "core/writer.h"
#include "sources/mysql/connection.h"
#include "sources/mysql/literal.h"

namespace freshet::mysql {
namespace {

bool IsWholeNumber(std::string_view text) {
  return text.starts_with('-') ? ParseNumber<int64_t>(text).has_value()
                               : ParseNumber<uint64_t>(text).has_value();
}

bool FitsUnaltered(const ColumnDetail& detail, std::string_view text) {
  switch (detail.type) {
    case Type::kInteger:
      return IsWholeNumber(text);
    case Type::kBit:
      return ParseNumber<uint64_t>(text).has_value();
    case Type::kYear:
      return text.size() == 4 && IsWholeNumber(text);
    case Type::kDecimal: {
      const std::optional<Decimal> number = Decimal::Parse(text);
      return number && number->decimals() <= detail.scale;
    }
    case Type::kDate:
    case Type::kTime:
    case Type::kDateTime:
    case Type::kTimestamp:
      return SecondsDecimals(text) <= detail.scale;
    case Type::kEnum:
    case Type::kSet:  // The server takes a number that is no member for a member's position.
      return !Decimal::Parse(Trim(text)) || std::ranges::count(detail.members, text) > 0;
    default:
      return true;
  }
}

// The values in a message stand between its first quote and the name of the column or the index.
std::string WithoutValues(std::string_view message) {
  message = message.substr(0, message.rfind(" at row "));
  const size_t quote = message.find('\'');
  if (quote == message.npos) return std::string(message);
  size_t resume = 0;
  for (const std::string_view lead : {"' for key ", "' for column "}) {
    if (const size_t at = message.rfind(lead); at != message.npos)
      resume = std::max(resume, at + 1);
  }
  return fmt::format("{}...{}", message.substr(0, quote), resume > 0 ? message.substr(resume) : "");
}

}  // namespace

void AppendAssigned(const Column& column, Cell cell, std::string& sql) {
  const ColumnDetail& detail = DetailOf(column);
  const std::string_view text = cell.text();
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '\'' && c != '\\'; };
  if (cell.is_null()) {
    sql += "NULL";
  } else if (!FitsUnaltered(detail, text)) {
    throw Misfit(column);
  } else if (column.kind == ValueKind::kInteger) {
    sql += text;
  } else if (column.kind == ValueKind::kBinary) {
    sql.append("_binary ").append(BytesLiteral(text));
  } else if (std::ranges::all_of(text, is_plain)) {
    sql.append(1, '\'').append(text).append(1, '\'');
  } else {
    sql += TextLiteral(text);
  }
}

void AppendCompared(const Column& column, std::string_view text, std::string& sql) {
  sql += ColumnLiteral(column, text).value_or("NULL");
}

Error WriteError(uint32_t number, std::string_view message, const Error& general) {
  constexpr uint32_t kMysqlGroupConflict = 3101;
  constexpr uint32_t kMysqlHookFailed = 3100;
  constexpr uint32_t kMysqlLockNowait = 3572;
  constexpr uint32_t kMysqlCheckViolated = 3819;
  constexpr uint32_t kMysqlInvalidJson = 3140;
  if (general.kind() != ErrorKind::kRejected) return general;
  switch (number) {
    case kMysqlLockNowait:
    case kMysqlGroupConflict:
    case ER_CHECKREAD:
      return {ErrorKind::kBusy, general.cause(), "end the transaction that holds the lock"};
    case ER_OPTION_PREVENTS_STATEMENT:
    case ER_READ_ONLY_MODE:
    case ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION:
    case ER_UNKNOWN_COM_ERROR:
    case ER_DISK_FULL:
    case ER_RECORD_FILE_FULL:
    case ER_GET_ERRNO:
    case ER_OUTOFMEMORY:
    case ER_OUT_OF_RESOURCES:
    case ER_ERROR_DURING_COMMIT:
    case ER_BINLOG_LOGGING_IMPOSSIBLE:
    case kMysqlHookFailed:
      return {ErrorKind::kUnavailable, general.cause(),
              "check that the database is a primary that takes writes, and has room"};
    case ER_BAD_NULL_ERROR:  // These quote only names.
    case ER_NO_DEFAULT_FOR_FIELD:
    case ER_DATA_TOO_LONG:
    case ER_WARN_DATA_OUT_OF_RANGE:
    case WARN_DATA_TRUNCATED:
    case ER_ROW_IS_REFERENCED_2:
    case ER_NO_REFERENCED_ROW_2:
    case ER_SIGNAL_EXCEPTION:
    case ER_CONSTRAINT_FAILED:
    case kMysqlCheckViolated:
    case kMysqlInvalidJson:
      return WriteRefused(
          fmt::format("{} (error {})", message.substr(0, message.rfind(" at row ")), number));
    default:
      return WriteRefused(fmt::format("{} (error {})", WithoutValues(message), number));
  }
}

}  // namespace freshet::mysql
