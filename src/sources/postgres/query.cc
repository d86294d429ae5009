#include "sources/postgres/query.h"

#include <fmt/core.h>

#include "core/source.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

// Through a cursor, which takes only a query, and lets a result that is too large be left unread.
std::vector<Column> FetchAll(Connection& connection, const std::string& sql, size_t max_bytes,
                             RowSet& out) {
  constexpr int kPageRows = 500;
  connection.Script(fmt::format("BEGIN READ ONLY; {} SET LOCAL cursor_tuple_fraction = 1",
                                Connection::kUserSearchPath));
  connection.Query("DECLARE freshet_query NO SCROLL CURSOR FOR " + sql);
  std::vector<Column> columns;
  const auto describe = [&](const Result& result) {
    for (auto i = static_cast<int>(columns.size()); i < PQnfields(result.get()); ++i) {
      columns.push_back(
          {.name = PQfname(result.get(), i), .kind = KindOfType(PQftype(result.get(), i))});
    }
  };
  for (int fetched = kPageRows; fetched == kPageRows;) {
    fetched = 0;
    const auto take = [&](const Result& single) {
      ++fetched;
      if (out.arena.used_bytes() > max_bytes) return;
      describe(single);
      Cell* const row = out.arena.Make<Cell>(columns.size());
      Fields fields = single[0];
      for (size_t i = 0; i < columns.size(); ++i) {
        const std::string_view text = fields.View();
        row[i] = PQgetisnull(single.get(), 0, static_cast<int>(i)) != 0
                     ? Cell::Null()
                     : DecodeValue(text, columns[i].kind == ValueKind::kBinary, out.arena);
      }
      out.rows.push_back(row);
    };
    describe(connection.QueryRows(fmt::format("FETCH {} FROM freshet_query", kPageRows), take));
    if (out.arena.used_bytes() > max_bytes) throw ResultTooLarge(max_bytes);
  }
  return columns;
}

}  // namespace

std::vector<Column> RunQuery(Connection& connection, const std::string& sql, size_t max_bytes,
                             RowSet& out) {
  std::vector<Column> columns;
  try {
    columns = FetchAll(connection, sql, max_bytes, out);
  } catch (const Error& error) {
    const bool wrote = connection.state() == "25006";  // Else the sign of a standby.
    if (error.kind() == ErrorKind::kUnavailable && !wrote) throw;
    connection.Script("ROLLBACK");
    if (wrote) throw Error(ErrorKind::kRejected, "the query writes", "use one that only reads");
    if (error.kind() != ErrorKind::kSchemaChanged) throw;
    throw Error(ErrorKind::kRejected, error.cause(), "correct the query");
  }
  connection.Script("ROLLBACK");
  return columns;
}

}  // namespace freshet::postgres
