#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/paging.h"
#include "core/source.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/relation.h"

namespace freshet::postgres {

// Reads whole rows, by the contracts of Database.
class RowReader {
 public:
  explicit RowReader(Connection& connection) : connection_(connection) {}

  bool Scan(const TableSchema& table, const RowFilter& filter, const Key& after, size_t max_rows,
            size_t max_bytes, RowSet& out);
  void Lookup(const TableSchema& table, const ColumnIds& columns, std::span<const Key> keys,
              RowSet& out);
  std::vector<std::string> CollationKeys(const Column& column,
                                         std::span<const std::string_view> values);

 private:
  // Appends the rows that `from` selects until `out` passes `max_bytes`, but at least one. Returns
  // how many the server sent.
  size_t Select(const TableSchema& table, const std::string& settings, const std::string& from,
                size_t max_bytes, RowSet& out);
  // `match` is the condition for the filter's keys.
  bool ScanPages(const TableSchema& table, const RowFilter& filter, const std::string& match,
                 Key after, size_t max_rows, size_t max_bytes, RowSet& out);
  Paging::Sizes Measure(const TableSchema& table, const std::string& match);
  // Calls `read` with a condition for those of `tuples` that the columns' types accept.
  void WithMatch(const TableSchema& table, const ColumnIds& columns,
                 std::span<const std::string> tuples,
                 const std::function<void(const std::string&)>& read);
  void KeepValid(std::span<const std::string> tuples, std::vector<std::string>& valid);

  Connection& connection_;
  // By table OID, the size of a row in the last page, from which the next one's LIMIT is chosen.
  std::map<uint32_t, size_t> row_bytes_;
  std::map<uint32_t, Paging> paging_;
};

const Attribute& AttributeOf(const TableSchema& table, uint32_t column);
// The column of the table `t`, and a comparison of it, in the forms that its index serves.
std::string Operand(const Attribute& attribute);
std::string Comparison(const Attribute& attribute, std::string_view left, std::string_view sign,
                       std::string_view right);

// Appends `cell`, a value or NULL, as a constant of the attribute's base type. False, with `sql`
// spoilt, if its bytes cannot be written as one.
bool AppendConstant(const Connection& connection, const Attribute& attribute, const Cell& cell,
                    std::string& sql);

}  // namespace freshet::postgres
