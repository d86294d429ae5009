#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/row.h"
#include "core/schema.h"

// The seam between the gateway and SQL writes.
namespace freshet {

struct RowUpdate {
  Row key;  // Has the table's key, as it is now.
  Row values;
  // If set, each written column that was NULL before is made NULL in this row. That takes no round
  // trip of its own, and reads no value.
  Cell* nulls = nullptr;
};

// One of Freshet's own tables, in the default schema. Its key is its first column, which is up to
// 100 letters of ASCII. Columns are of kText, kInteger or kBinary, and never NULL.
struct OwnTable {
  std::string name;
  std::vector<Column> columns;
};

// One SQL connection that writes, for one thread at a time. Every call blocks, and throws Error:
//   kRejected     for a value or a row that is refused, with the reason but not the value;
//   kBusy         for a lock or a deadlock, where the same calls may succeed later;
//   kUnavailable  when the connection is gone. If Commit() throws this, the outcome is unknown.
// After any other error in a transaction, call Rollback().
//
// A value is any text that the column's type takes. One that would be cut or rounded is refused,
// floating point apart. Each call takes any number of rows, in as few statements as it can.
class Writer {
 public:
  virtual ~Writer() = default;

  // A transaction that is not `patient` waits as briefly for a lock as the database allows.
  // One that is waits about a second.
  virtual void Begin(bool patient) = 0;
  virtual void Commit() = 0;
  virtual void Rollback() = 0;

  // Locks and appends the rows whose `columns` equal those of one of `keys`, by the database's idea
  // of equal. Cells outside `wanted`, which includes the table's key and `columns`, are holes.
  virtual void Lock(const TableSchema& table, const ColumnIds& columns, std::span<const Row> keys,
                    const ColumnIds& wanted, RowSet& out) = 0;

  // Other columns than `columns` get their defaults.
  virtual void Insert(const TableSchema& table, const ColumnIds& columns,
                      std::span<const Row> rows) = 0;
  // Each names another row. Returns how many it found, changed or not.
  virtual size_t Update(const TableSchema& table, const ColumnIds& columns,
                        std::span<const RowUpdate> rows) = 0;
  // By the table's key.
  virtual void Delete(const TableSchema& table, std::span<const Row> rows) = 0;

  // Whether Insert() is sure to fail for a key that a row has. Asks nothing of the database.
  virtual bool RefusesDuplicates(const TableSchema& table) const = 0;

  // The calls below are for use outside a transaction.

  // What keeps this account from writing `columns`, with the statement that fixes it.
  virtual std::vector<Error> CheckWritable(const TableSchema& table, const ColumnIds& columns,
                                           bool deletes) = 0;
  // The same for making, writing and dropping `table`.
  virtual std::vector<Error> CheckOwn(const OwnTable& table) = 0;

  // The schema for the calls above and for Database::Scan(), whether or not the table exists.
  virtual TableSchema Describe(const OwnTable& table) = 0;
  virtual bool Exists(const OwnTable& table) = 0;
  virtual void Create(const OwnTable& table) = 0;
  virtual void Drop(const OwnTable& table) = 0;
};

// The errors of a write that is refused.
Error WriteRefused(const std::string& reason);
Error Misfit(const Column& column);

// The digits of a time's fraction of a second, less its trailing zeros.
size_t SecondsDecimals(std::string_view time);

}  // namespace freshet
