#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/batch.h"
#include "core/endpoint.h"
#include "core/error.h"
#include "core/row.h"
#include "core/schema.h"
#include "core/waker.h"
#include "core/writer.h"

// The seam between pipelines and databases. Every call blocks, throws Error, and gives up on a
// silent peer within kPeerTimeout. An object is used by one thread at a time; a Source by any.
namespace freshet {

inline constexpr std::chrono::seconds kPeerTimeout{10};

// Follows the log. What it returns is committed, but may not be visible to SELECT yet.
class LogReader {
 public:
  virtual ~LogReader() = default;

  // Appends what has arrived to `batch`, which may hold earlier changes. If nothing has, it waits
  // until the position moves, `timeout` passes or `waker` is raised (and leaves it raised).
  // It returns between transactions, or inside one past the limits in Batch. It also returns right
  // after a transaction that sets `catalog_changed`, and at least every 50 ms while it skips
  // transactions on other tables.
  //
  // Rows logged in a shape that does not fit the reader's schema are replaced by a kReset.
  // Reading again from the same position with the same tables gives the same changes.
  virtual void Read(Batch& batch, std::chrono::milliseconds timeout, const Waker& waker) = 0;

  // The visibility gate: whether a SELECT that starts now sees every change that Read() has
  // returned. Asks the database at most once, and not at all if it knows. Keeps the stream alive.
  virtual bool Visible() = 0;

  // The place after the last transaction that Read() has finished. Never null.
  virtual PositionPtr position() = 0;

  // The sink has stored `position`, so the database may discard the log before it.
  virtual void Confirm(const Position& position) = 0;
};

// Narrows a scan. Each part that is empty lets every row through.
struct RowFilter {
  // As in Database::Lookup.
  ColumnIds columns;
  std::span<const Key> keys;
  // Inclusive bounds on as many leading columns of the table's key as they have values.
  Key lowest;
  Key highest;
};

// The right to run one pipeline, held as a lock on a connection of its own. The database ends that
// connection, and so frees the lock, when it has been idle for kLife.
class Lease {
 public:
  static constexpr std::chrono::seconds kLife{3};

  virtual ~Lease() = default;

  // Takes the lock or renews it, without waiting. False if another process has it.
  virtual bool Hold() = 0;
};

// One SQL connection. Each read sees all that was visible when it began, and leaves no
// transaction open. A read throws kBusy after waiting about a second for a lock, and
// kSchemaChanged if its table or a column has gone.
class Database {
 public:
  virtual ~Database() = default;

  // Every setting and grant that stands in the way of following `tables`, each with the exact
  // statement that fixes it. Changes nothing.
  virtual std::vector<Error> Check(const TableList& tables) = 0;

  // Every base table that a config may name, and the parents of their cascades. Freshet's own
  // tables, named freshet_*, are left out.
  virtual Catalog ReadCatalog() = 0;

  // Whether ReadCatalog() may differ from its last result in a way that the log will not announce.
  // Asked just after EndOfLog(), and answers as of that; mostly without a query of its own.
  virtual bool CatalogChanged() = 0;

  // Makes the log carry `tables`: when it returns, each change to them is either visible or will
  // be in the log. May change fingerprints. Does nothing if nothing is needed.
  virtual void Publish(const TableList& tables) = 0;

  // Starts over: a serialised position, such that all before it is visible to SELECT.
  virtual std::string StartLog() = 0;

  // The same for a place that a person names (`start_at` in docs/kafka.md). Throws kConfig if the
  // text names none, or one that the log no longer has.
  virtual std::string StartLogAt(const std::string& place) = 0;

  // The barrier. A reader that covers the result has passed every transaction that was visible or
  // acknowledged before the call, and it gets there promptly even if nothing more is written.
  virtual PositionPtr EndOfLog() = 0;

  // The same for just the commits of this Source's writers, which may take no query.
  virtual PositionPtr EndOfOwnWrites() { return EndOfLog(); }

  // Appends the rows that follow `after` (all rows if it is empty) in the order of the table's key.
  // Stops at `max_rows`, or after the row that takes `out` past `max_bytes`. Returns whether it
  // reached the end of the table.
  virtual bool Scan(const TableSchema& table, const Key& after, size_t max_rows, size_t max_bytes,
                    RowSet& out) = 0;

  // The same for the rows that pass `filter`.
  virtual bool ScanWhere(const TableSchema& table, const RowFilter& filter, const Key& after,
                         size_t max_rows, size_t max_bytes, RowSet& out) = 0;

  // Appends, in any order, the rows whose `columns` equal one of `keys`. A key may be any bytes:
  // one that the column's type cannot hold matches nothing. The database's idea of equal is wider
  // than bytes (Bob is bob), so callers go by the key in the row that comes back.
  virtual void Lookup(const TableSchema& table, const ColumnIds& columns, std::span<const Key> keys,
                      RowSet& out) = 0;

  // Runs one statement of the user's, which may not write. Returns the name and the kind of each
  // column of the result. Throws kRejected for bad SQL, and once `out` has passed `max_bytes`.
  virtual std::vector<Column> Query(const std::string& sql, size_t max_bytes, RowSet& out) = 0;

  // For each value, bytes that are equal exactly when `column`'s collation finds the values equal.
  // Asked only of columns with a collation. For a table without cascades, the bytes need only be
  // comparable with those of the same call.
  virtual std::vector<std::string> CollationKeys(const Column& column,
                                                 std::span<const std::string_view> values) = 0;

  // How much log the database keeps on this pipeline's account, if it keeps any.
  virtual std::optional<uint64_t> RetainedLogBytes() = 0;

  // What Freshet has made in the database, a line for each thing; removed too if `remove`.
  virtual std::vector<std::string> Installed(bool remove) = 0;
};

inline Error ResultTooLarge(size_t max_bytes) {
  return {ErrorKind::kRejected,
          "the query's result is larger than " + std::to_string(max_bytes) + " bytes",
          "add a LIMIT, or select fewer columns"};
}

struct SourceOptions {
  Endpoint endpoint;
  std::string pipeline;     // Such as `shop_redis`: names the slot and the publication.
  std::string publication;  // PostgreSQL: use this one, and make none.
};

class Source {
 public:
  virtual ~Source() = default;

  virtual std::unique_ptr<Database> Connect() = 0;
  virtual std::unique_ptr<Writer> OpenWriter() = 0;
  virtual std::unique_ptr<Lease> OpenLease() = 0;

  // Reads on from a serialised position. Here or in Read(), throws kLogLost if the log no longer
  // reaches back that far, or is not the history that the position came from.
  virtual std::unique_ptr<LogReader> OpenLog(const TableList& tables,
                                             const std::string& position) = 0;
};

}  // namespace freshet
