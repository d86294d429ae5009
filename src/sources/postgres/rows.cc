#include "sources/postgres/rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "core/text.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

constexpr size_t kFirstPageRows = 16;
constexpr size_t kLookupKeys = 1000;

// Conditions that each select one range of the key's index, and together, in order, all that
// follows `after`. A row comparison does it in one, but takes its operators from a single schema.
std::vector<std::string> RangesAfter(const Connection& connection, const TableSchema& table,
                                     const Key& after) {
  if (after.empty()) return {"true"};
  const Attribute& first = AttributeOf(table, table.key.front());
  std::vector<std::string> operands;
  std::vector<std::string> constants;
  std::vector<std::string> ranges;
  std::string prefix;
  bool one_schema = true;
  for (size_t i = 0; i < table.key.size(); ++i) {
    const Attribute& attribute = AttributeOf(table, table.key[i]);
    const std::string& operand = operands.emplace_back(Operand(attribute));
    std::string& constant = constants.emplace_back();
    if (!AppendConstant(connection, attribute, Cell(after.at(i)), constant)) {
      throw Error(ErrorKind::kSchemaChanged, "a scan's place does not fit the key of " + table.name,
                  "run `freshet backfill` for the table");
    }
    ranges.insert(ranges.begin(), prefix + Comparison(attribute, operand, ">", constant));
    prefix += Comparison(attribute, operand, "=", constant) + " AND ";
    one_schema = one_schema && attribute.sql_operator_schema == first.sql_operator_schema;
  }
  if (!one_schema) return ranges;
  return {Comparison(first, Join(operands, ","), ">", Join(constants, ","))};
}

std::string KeyOrder(const TableSchema& table) {
  std::vector<std::string> columns;
  for (const uint32_t id : table.key) columns.push_back("t." + QuoteName(table.columns[id].name));
  return Join(columns, ",");
}

bool IsRefusal(const Error& error) {
  return error.kind() == ErrorKind::kRejected || error.kind() == ErrorKind::kSchemaChanged;
}

}  // namespace

const Attribute& AttributeOf(const TableSchema& table, uint32_t column) {
  const Attribute* const attribute = DetailOf(table).root->Find(table.columns[column].name);
  if (attribute == nullptr) throw std::logic_error("a column that the catalog did not give");
  return *attribute;
}

// A domain over an enum has no operators until it is cast, which does not hide its index.
std::string Operand(const Attribute& attribute) {
  const std::string column = "t." + QuoteName(attribute.name);
  return attribute.is_domain ? column + "::" + attribute.sql_base_type : column;
}

// Named with its schema: off the search path, citext would be compared as text.
std::string Comparison(const Attribute& attribute, std::string_view left, std::string_view sign,
                       std::string_view right) {
  return fmt::format("({}) OPERATOR({}.{}) ({})", left, attribute.sql_operator_schema, sign, right);
}

bool AppendConstant(const Connection& connection, const Attribute& attribute, const Cell& cell,
                    std::string& sql) {
  if (cell.is_null()) {
    sql += "NULL";
  } else if (attribute.kind == ValueKind::kBinary) {
    connection.AppendLiteral(EncodeBytea(cell.text()), sql);
  } else if (!connection.AppendLiteral(cell.text(), sql)) {
    return false;
  }
  sql.append("::").append(attribute.sql_base_type);
  return true;
}

size_t RowReader::Select(const TableSchema& table, const std::string& settings,
                         const std::string& clauses, size_t max_bytes, RowSet& out) {
  std::vector<std::string> columns;
  std::vector<ValueKind> kinds;
  for (const Column& column : table.columns) {
    columns.push_back("t." + QuoteName(column.name));
    kinds.push_back(column.kind);
  }
  // COPY takes its snapshot before it waits for locks, and to that snapshot a table rewritten
  // meanwhile looks empty. The first SELECT does the waiting.
  const std::string sql =
      fmt::format("{0}{1} SELECT FROM {2} LIMIT 0; COPY (SELECT {3} FROM {2} t {4}) TO STDOUT",
                  Connection::kUserSearchPath, settings, DetailOf(table).root->sql_name,
                  Join(columns, ","), clauses);
  size_t sent = 0;
  connection_.CopyOut(sql, [&](std::string_view line) {
    if (sent++ > 0 && out.arena.used_bytes() > max_bytes) return;
    out.rows.push_back(DecodeCopyLine(line, kinds, out.arena));
  });
  return sent;
}

bool RowReader::Scan(const TableSchema& table, const Key& after, size_t max_rows, size_t max_bytes,
                     RowSet& out) {
  size_t& row_bytes = row_bytes_[DetailOf(table).root->oid];
  const size_t first_row = out.rows.size();
  std::vector<std::string> ranges = RangesAfter(connection_, table, after);
  while (!ranges.empty()) {
    const size_t had_rows = out.rows.size();
    const size_t had_bytes = out.arena.used_bytes();
    const size_t taken = had_rows - first_row;
    if (taken >= max_rows || (taken > 0 && had_bytes > max_bytes)) return false;
    // The server sends a page whole, so ask for little more than will be kept.
    const size_t room = max_bytes - std::min(max_bytes, had_bytes);
    const size_t fitting = row_bytes == 0 ? kFirstPageRows : (room / row_bytes) + 1;
    const size_t limit = std::min(max_rows - taken, fitting);
    // Without statistics the planner would sort the rest of the table for every page.
    const size_t sent =
        Select(table, "SET LOCAL enable_sort = off;",
               fmt::format("WHERE {} ORDER BY {} LIMIT {}", ranges.front(), KeyOrder(table), limit),
               max_bytes, out);
    const size_t kept = out.rows.size() - had_rows;
    if (kept > 0) row_bytes = (out.arena.used_bytes() - had_bytes) / kept;
    if (kept < sent) return false;
    if (sent < limit) {
      ranges.erase(ranges.begin());
    } else {
      ranges = RangesAfter(connection_, table, KeyOf(out.rows.back(), table.key));
    }
  }
  return true;
}

void RowReader::Lookup(const TableSchema& table, const ColumnIds& columns,
                       std::span<const Key> keys, RowSet& out) {
  std::vector<std::string> tuples;
  for (const Key& key : keys) {
    std::string tuple = "(";
    bool valid = true;
    for (size_t i = 0; valid && i < columns.size(); ++i) {
      const Attribute& attribute = AttributeOf(table, columns[i]);
      // The commonest bad key is caught here, and so costs no round trip.
      valid = (attribute.kind != ValueKind::kInteger || ParseNumber<int64_t>(key.at(i))) &&
              AppendConstant(connection_, attribute, Cell(key.at(i)), tuple);
      tuple += i + 1 < columns.size() ? ',' : ')';
    }
    if (valid) tuples.push_back(std::move(tuple));
  }
  std::ranges::sort(tuples);
  tuples.erase(std::ranges::unique(tuples).begin(), tuples.end());
  for (size_t start = 0; start < tuples.size(); start += kLookupKeys) {
    const size_t count = std::min(kLookupKeys, tuples.size() - start);
    LookupTuples(table, columns, std::span(tuples).subspan(start, count), out);
  }
}

// Only the server knows what a type accepts, and one bad key fails the statement: so a list that
// fails is halved until the bad keys stand alone.
// NOLINTNEXTLINE(misc-no-recursion)
void RowReader::LookupTuples(const TableSchema& table, const ColumnIds& columns,
                             std::span<const std::string> tuples, RowSet& out) {
  std::vector<std::string> matches;
  for (const uint32_t column : columns) {
    const Attribute& attribute = AttributeOf(table, column);
    matches.push_back(Comparison(attribute, Operand(attribute), "=",
                                 fmt::format("k.column{}", matches.size() + 1)));
  }
  const size_t had_rows = out.rows.size();
  try {
    Select(table, "",
           fmt::format("WHERE EXISTS (SELECT FROM (VALUES {}) k WHERE {})", Join(tuples, ","),
                       Join(matches, " AND ")),
           SIZE_MAX, out);
    return;
  } catch (const Error& error) {
    out.rows.resize(had_rows);
    if (!IsRefusal(error) || (tuples.size() == 1 && IsValidTuple(tuples.front()))) throw;
  }
  if (tuples.size() == 1) {
    // A type that has gone must not pass for one that cannot hold the key: this throws if so.
    std::string nulls = "WHERE ROW(NULL";
    for (const uint32_t column : columns) {
      AppendConstant(connection_, AttributeOf(table, column), Cell::Null(), nulls += ',');
    }
    Select(table, "", nulls + ") IS NOT NULL", SIZE_MAX, out);
    return;
  }
  LookupTuples(table, columns, tuples.first(tuples.size() / 2), out);
  LookupTuples(table, columns, tuples.subspan(tuples.size() / 2), out);
}

bool RowReader::IsValidTuple(const std::string& tuple) {
  try {
    connection_.Script(fmt::format("{} VALUES {}", Connection::kUserSearchPath, tuple));
    return true;
  } catch (const Error& error) {
    if (!IsRefusal(error)) throw;
    return false;
  }
}

}  // namespace freshet::postgres
