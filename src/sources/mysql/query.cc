#include "sources/mysql/query.h"

#include <mysql.h>

#include "core/byte_reader.h"
#include "core/source.h"
#include "sources/mysql/number_text.h"

namespace freshet::mysql {
namespace {

ValueKind ResultKind(const Result& result, size_t column) {
  constexpr unsigned kBinaryCharset = 63;
  const MYSQL_FIELD& field = result.FieldOf(column);
  if (field.type == MYSQL_TYPE_JSON || result.IsMarkedJson(column)) return ValueKind::kJson;
  switch (field.type) {
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
    case MYSQL_TYPE_YEAR:
      return ValueKind::kNumber;
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP:
    case MYSQL_TYPE_NULL:
      return ValueKind::kText;
    default:
      if (result.IsNumeric(column)) return ValueKind::kInteger;
      return field.charsetnr == kBinaryCharset ? ValueKind::kBinary : ValueKind::kText;
  }
}

std::string_view ResultText(const MYSQL_FIELD& field, std::string_view text, Arena& arena) {
  if (field.type == MYSQL_TYPE_BIT) {
    return arena.Copy(std::to_string(ByteReader(text).BigEndian(std::min<size_t>(text.size(), 8))));
  }
  const bool padded = (field.flags & ZEROFILL_FLAG) != 0 && field.type != MYSQL_TYPE_YEAR &&
                      field.type != MYSQL_TYPE_TIMESTAMP;
  return arena.Copy(padded ? WithoutZerofill(text) : text);
}

std::vector<Column> ReadResult(Result result, size_t max_bytes, RowSet& out) {
  std::vector<Column> columns;
  columns.reserve(result.width());
  for (size_t i = 0; i < result.width(); ++i) {
    columns.push_back({.name = std::string(result.NameOf(i)), .kind = ResultKind(result, i)});
  }
  while (result.Next()) {
    Cell* const row = out.arena.Make<Cell>(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      row[i] = result[i];
      if (row[i].has_value())
        row[i] = Cell(ResultText(result.FieldOf(i), row[i].text(), out.arena));
    }
    out.rows.push_back(row);
    if (out.arena.used_bytes() > max_bytes) throw ResultTooLarge(max_bytes);
  }
  return columns;
}

}  // namespace

// The session is made read-only, and not just a transaction, which DDL would commit first.
std::vector<Column> RunQuery(Connection& connection, const std::string& sql, size_t max_bytes,
                             RowSet& out) {
  constexpr std::string_view kRestore = "SET SESSION TRANSACTION READ WRITE";
  connection.Query("SET SESSION TRANSACTION READ ONLY");
  std::vector<Column> columns;
  try {
    columns = ReadResult(connection.Stream(sql), max_bytes, out);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    connection.Query(kRestore);
    if (error.kind() != ErrorKind::kSchemaChanged) throw;
    throw Error(ErrorKind::kRejected, error.cause(), "correct the query");
  }
  connection.Query(kRestore);
  if (columns.empty()) {
    throw Error(ErrorKind::kRejected, "the query has no result", "write a SELECT");
  }
  return columns;
}

}  // namespace freshet::mysql
