#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/paging.h"
#include "core/source.h"
#include "sources/mysql/connection.h"
#include "sources/mysql/twin_codes.h"

namespace freshet::mysql {

// Reads rows with SELECT. The calls are those of Database.
class TableReader {
 public:
  // `connection` must outlive this object.
  explicit TableReader(Connection& connection) : connection_(&connection), twins_(connection) {}

  bool Scan(const TableSchema& table, const RowFilter& filter, const Key& after, size_t max_rows,
            size_t max_bytes, RowSet& out);
  void Lookup(const TableSchema& table, const ColumnIds& columns, std::span<const Key> keys,
              RowSet& out, std::string_view locking = {});  // Such as " FOR UPDATE".
  std::vector<std::string> CollationKeys(const Column& column,
                                         std::span<const std::string_view> values);

 private:
  // Conditions on one column of the key.
  struct Bound {
    std::string equal;
    std::string beyond;
  };

  // A RowFilter in SQL.
  struct Narrowing {
    std::string condition;
    std::string index;   // The one that finds its keys, unless that is the table's own order.
    bool sorts = false;  // That index does not give its rows in the order of the key.
  };

  Narrowing NarrowingOf(const TableSchema& table, const RowFilter& filter);
  Paging::Sizes Measure(const TableSchema& table, const Narrowing& narrowing);
  // `as_ordered` goes by the order of the key, whose columns may descend, and not by their values.
  std::string Within(const TableSchema& table, const Key& limit, bool upper,
                     bool as_ordered = false);
  // `narrowing`, cut off about `limit` rows on, if the server would otherwise sort all that follow.
  std::optional<Narrowing> Fenced(const TableSchema& table, const Narrowing& narrowing,
                                  const Key& after, size_t limit);
  // A condition for the rows that print as `key` but do not equal it, if there can be any.
  std::optional<std::string> TwinsOf(const TableSchema& table, const ColumnIds& columns,
                                     const Key& key);
  Bound BoundOf(const TableSchema& table, size_t part, const std::string& text, bool descends);
  std::string FindAsStored(const TableSchema& table, const Column& column,
                           const std::string& printing, const std::string& literal);
  // Conditions whose rows, taken in turn, are those that follow `after`.
  std::vector<std::string> RowsAfter(const TableSchema& table, const Key& after);
  // These return how many rows they appended.
  size_t ReadPage(const TableSchema& table, const Narrowing& narrowing, const Key& after,
                  size_t limit, size_t max_bytes, RowSet& out);
  size_t Select(const TableSchema& table, std::string_view from, size_t max_bytes, RowSet& out);

  Connection* connection_;
  TwinCodes twins_;
  // By table. The server sends every row that was asked for, so a page must not ask for far more
  // than there is room for.
  std::map<std::string, size_t> bytes_per_row_;
  std::map<std::string, Paging> paging_;
};

}  // namespace freshet::mysql
