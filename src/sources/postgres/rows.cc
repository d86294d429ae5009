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

// Conditions that each select one range of the key's index, and together all keys that are `sign`
// `place` in as many columns as it has; in order, for > and >=. A row comparison does it in one,
// but takes its operators from a single schema.
std::vector<std::string> KeyRanges(const Connection& connection, const TableSchema& table,
                                   std::string_view sign, const Key& place) {
  if (place.empty()) return {"true"};
  const Attribute& first = AttributeOf(table, table.key.front());
  const size_t parts = std::min(place.size(), table.key.size());
  std::vector<std::string> operands;
  std::vector<std::string> constants;
  std::vector<std::string> ranges;
  std::string prefix;
  bool one_schema = true;
  for (size_t i = 0; i < parts; ++i) {
    const Attribute& attribute = AttributeOf(table, table.key[i]);
    const std::string& operand = operands.emplace_back(Operand(attribute));
    std::string& constant = constants.emplace_back();
    if (!AppendConstant(connection, attribute, Cell(place[i]), constant)) {
      throw Error(sign == ">" ? ErrorKind::kSchemaChanged : ErrorKind::kRejected,
                  "a scan's place does not fit the key of " + table.name,
                  "run `freshet backfill` for the table");
    }
    ranges.insert(ranges.begin(),
                  prefix + Comparison(attribute, operand, i + 1 < parts ? sign.substr(0, 1) : sign,
                                      constant));
    prefix += Comparison(attribute, operand, "=", constant) + " AND ";
    one_schema = one_schema && attribute.sql_operator_schema == first.sql_operator_schema;
  }
  if (!one_schema) return ranges;
  return {Comparison(first, Join(operands, ","), sign, Join(constants, ","))};
}

// Sorted, and without those that are plainly not of the columns' types.
std::vector<std::string> TuplesOf(const Connection& connection, const TableSchema& table,
                                  const ColumnIds& columns, std::span<const Key> keys) {
  std::vector<std::string> tuples;
  for (const Key& key : keys) {
    std::string tuple = "(";
    bool valid = true;
    for (size_t i = 0; valid && i < columns.size(); ++i) {
      const Attribute& attribute = AttributeOf(table, columns[i]);
      // The commonest bad key is caught here, and so costs no round trip.
      valid = (attribute.kind != ValueKind::kInteger || ParseNumber<int64_t>(key.at(i))) &&
              AppendConstant(connection, attribute, Cell(key.at(i)), tuple);
      tuple += i + 1 < columns.size() ? ',' : ')';
    }
    if (valid) tuples.push_back(std::move(tuple));
  }
  std::ranges::sort(tuples);
  tuples.erase(std::ranges::unique(tuples).begin(), tuples.end());
  return tuples;
}

std::string AnyOf(const TableSchema& table, const ColumnIds& columns,
                  std::span<const std::string> tuples) {
  std::vector<std::string> matches;
  for (const uint32_t column : columns) {
    const Attribute& attribute = AttributeOf(table, column);
    matches.push_back(Comparison(attribute, Operand(attribute), "=",
                                 fmt::format("k.column{}", matches.size() + 1)));
  }
  return fmt::format("EXISTS (SELECT FROM (VALUES {}) k WHERE {})", Join(tuples, ","),
                     Join(matches, " AND "));
}

std::string ColumnList(const TableSchema& table) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const Column& column : table.columns) names.push_back("t." + QuoteName(column.name));
  return Join(names, ",");
}

std::string RowsWhere(const TableSchema& table, const std::string& condition) {
  return fmt::format("{} t WHERE {}", DetailOf(table).root->sql_name, condition);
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
                         const std::string& from, size_t max_bytes, RowSet& out) {
  std::vector<ValueKind> kinds(table.columns.size());
  std::ranges::transform(table.columns, kinds.begin(), &Column::kind);
  // COPY takes its snapshot before it waits for locks, and to that snapshot a table rewritten
  // meanwhile looks empty. The first SELECT does the waiting.
  const std::string sql =
      fmt::format("{}{} SELECT FROM {} LIMIT 0; COPY (SELECT {} FROM {}) TO STDOUT",
                  Connection::kUserSearchPath, settings, DetailOf(table).root->sql_name,
                  ColumnList(table), from);
  const size_t had_rows = out.rows.size();
  size_t sent = 0;
  try {
    connection_.CopyOut(sql, [&](std::string_view line) {
      if (sent++ > 0 && out.arena.used_bytes() > max_bytes) return;
      out.rows.push_back(DecodeCopyLine(line, kinds, out.arena));
    });
  } catch (const Error&) {
    out.rows.resize(had_rows);
    throw;
  }
  return sent;
}

bool RowReader::Scan(const TableSchema& table, const RowFilter& filter, const Key& after,
                     size_t max_rows, size_t max_bytes, RowSet& out) {
  if (filter.columns.empty())
    return ScanPages(table, filter, "true", after, max_rows, max_bytes, out);
  bool ended = true;
  WithMatch(table, filter.columns, TuplesOf(connection_, table, filter.columns, filter.keys),
            [&](const std::string& match) {
              ended = ScanPages(table, filter, match, after, max_rows, max_bytes, out);
            });
  return ended;
}

bool RowReader::ScanPages(const TableSchema& table, const RowFilter& filter,
                          const std::string& match, Key after, size_t max_rows, size_t max_bytes,
                          RowSet& out) {
  size_t& row_bytes = row_bytes_[DetailOf(table).root->oid];
  const size_t first_row = out.rows.size();
  const std::string lowest = Join(KeyRanges(connection_, table, ">=", filter.lowest), " OR ");
  const std::string highest = Join(KeyRanges(connection_, table, "<=", filter.highest), " OR ");
  const bool indexed = std::ranges::any_of(
      filter.columns, [&](uint32_t id) { return AttributeOf(table, id).leads_index; });
  Paging& paging = paging_[DetailOf(table).root->oid];
  if (after.empty()) paging.Forget();
  const auto measure = [&] { return Measure(table, match); };
  std::vector<std::string> ranges = KeyRanges(connection_, table, ">", after);
  while (!ranges.empty()) {
    const size_t had_rows = out.rows.size();
    const size_t had_bytes = out.arena.used_bytes();
    const size_t taken = had_rows - first_row;
    if (taken >= max_rows || (taken > 0 && had_bytes > max_bytes)) return false;
    // The server sends a page whole, so ask for little more than will be kept.
    const size_t room = max_bytes - std::min(max_bytes, had_bytes);
    const size_t fitting = row_bytes == 0 ? kFirstPageRows : (room / row_bytes) + 1;
    const size_t limit = std::min(max_rows - taken, fitting);
    // IS TRUE hides the lower bound from the index, which might start there for every page.
    std::string from =
        RowsWhere(table, fmt::format("{} AND ({}){} AND ({}) AND {}", ranges.front(), lowest,
                                     after.empty() ? "" : " IS TRUE", highest, match));
    // OFFSET 0 makes the planner find the matches first: it takes ORDER BY ... LIMIT as a reason to
    // walk the key, however rare they are.
    const bool sorts = after.empty() ? !filter.columns.empty()
                                     : indexed && !paging.Walks(match, max_rows, measure);
    if (sorts) from = fmt::format("(SELECT {} FROM {} OFFSET 0) t", ColumnList(table), from);
    // Without statistics the planner would sort the rest of the table for every page.
    const size_t sent = Select(table, sorts ? "" : "SET LOCAL enable_sort = off;",
                               fmt::format("{} ORDER BY {} LIMIT {}", from, KeyOrder(table), limit),
                               max_bytes, out);
    const size_t kept = out.rows.size() - had_rows;
    if (kept > 0) row_bytes = (out.arena.used_bytes() - had_bytes) / kept;
    if (kept < sent) return false;
    if (sent < limit) {
      ranges.erase(ranges.begin());
    } else {
      after = KeyOf(out.rows.back(), table.key);
      ranges = KeyRanges(connection_, table, ">", after);
    }
  }
  return true;
}

// By the size of its files, which unlike its statistics is never out of date.
Paging::Sizes RowReader::Measure(const TableSchema& table, const std::string& match) {
  constexpr double kUsualRowBytes = 128;
  std::string bytes = "0";
  for (const RelationPtr& leaf : DetailOf(table).leaves) {
    bytes += fmt::format(",pg_catalog.pg_relation_size({})", leaf->oid);
  }
  const std::vector<Result> results =
      connection_.Script(fmt::format("{} SELECT pg_catalog.count(*), (SELECT pg_catalog.sum(b) "
                                     "FROM pg_catalog.unnest(ARRAY[{}]) b) FROM {}",
                                     Connection::kUserSearchPath, bytes, RowsWhere(table, match)));
  Fields row = results.back()[0];
  return {row.Number<double>(), row.Number<double>() / kUsualRowBytes};
}

void RowReader::Lookup(const TableSchema& table, const ColumnIds& columns,
                       std::span<const Key> keys, RowSet& out) {
  const std::vector<std::string> tuples = TuplesOf(connection_, table, columns, keys);
  for (size_t start = 0; start < tuples.size(); start += kLookupKeys) {
    const size_t count = std::min(kLookupKeys, tuples.size() - start);
    WithMatch(table, columns, std::span(tuples).subspan(start, count),
              [&](const std::string& match) {
                Select(table, "", RowsWhere(table, match), SIZE_MAX, out);
              });
  }
}

// Only the server knows what a type accepts, and one bad key fails the statement.
void RowReader::WithMatch(const TableSchema& table, const ColumnIds& columns,
                          std::span<const std::string> tuples,
                          const std::function<void(const std::string&)>& read) {
  if (tuples.empty()) return;
  std::vector<std::string> valid;
  try {
    read(AnyOf(table, columns, tuples));
    return;
  } catch (const Error& error) {
    if (!IsRefusal(error)) throw;
    KeepValid(tuples, valid);
    if (valid.size() == tuples.size()) throw;
  }
  if (valid.empty()) {
    // NULLs match nothing either, but a type that has gone must not pass for one that cannot hold
    // the keys.
    std::string& nulls = valid.emplace_back("(");
    for (const uint32_t column : columns) {
      AppendConstant(connection_, AttributeOf(table, column), Cell::Null(), nulls);
      nulls += ',';
    }
    nulls.back() = ')';
  }
  read(AnyOf(table, columns, valid));
}

// NOLINTNEXTLINE(misc-no-recursion): a list that fails is halved until the bad keys stand alone.
void RowReader::KeepValid(std::span<const std::string> tuples, std::vector<std::string>& valid) {
  try {
    connection_.Script(
        fmt::format("{} VALUES {} LIMIT 0", Connection::kUserSearchPath, Join(tuples, ",")));
    valid.insert(valid.end(), tuples.begin(), tuples.end());
  } catch (const Error& error) {
    if (!IsRefusal(error)) throw;
    if (tuples.size() == 1) return;
    KeepValid(tuples.first(tuples.size() / 2), valid);
    KeepValid(tuples.subspan(tuples.size() / 2), valid);
  }
}

// Equal values get the same rank. Bytes that are no text equal only themselves.
std::vector<std::string> RowReader::CollationKeys(const Column& column,
                                                  std::span<const std::string_view> values) {
  std::vector<std::string> keys;
  std::vector<std::string> rows;
  for (const std::string_view value : values) {
    std::string row = fmt::format("({},", keys.size());
    if (connection_.AppendLiteral(value, row)) rows.push_back(row + ")");
    keys.push_back("=" + std::string(value));
  }
  if (rows.empty()) return keys;
  const Result ranks = connection_.Query(
      fmt::format("SELECT column1, dense_rank() OVER (ORDER BY column2{}) FROM (VALUES {}) v",
                  std::any_cast<const Conversion&>(column.detail).sql, Join(rows, ",")));
  for (Fields row : ranks.rows()) {
    std::string& key = keys.at(row.Number<size_t>());
    key = row.Text();
  }
  return keys;
}

}  // namespace freshet::postgres
