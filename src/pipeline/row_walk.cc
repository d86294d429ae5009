#include "pipeline/row_walk.h"

#include <future>
#include <utility>

namespace freshet {

void RowWalk::Read(size_t most_rows) {
  if (refusal_) std::rethrow_exception(std::exchange(refusal_, nullptr));
  most_rows_ = most_rows;
  Fetch(cursor_, context_.sizer.rows(table_, most_rows), chunk_);
  Open();
}

void RowWalk::Fetch(const Key& after, size_t rows, Chunk& chunk) const {
  const TableSchema& schema = *context_.plan.tables[table_];
  Database& database = context_.database;
  constexpr size_t kMostBytes = 2 * ReadSizer::kBytes;
  chunk.read.Clear();
  chunk.at_end = filter_.lowest.empty() && filter_.highest.empty()
                     ? database.Scan(schema, after, rows, kMostBytes, chunk.read)
                     : database.ScanWhere(schema, filter_, after, rows, kMostBytes, chunk.read);
  chunk.barrier = database.EndOfLog();
}

void RowWalk::Open() {
  context_.sizer.Learn(table_, chunk_.read);
  window_.emplace(context_.windows, table_, chunk_.barrier, &chunk_.read.rows,
                  &context_.plan.tables[table_]->key);
  at_end_ = chunk_.at_end;
}

std::vector<Row> RowWalk::Untouched() const { return window()->UntouchedRows(); }

void RowWalk::Advance() {
  window_.reset();
  if (!rows().empty()) cursor_ = KeyOf(rows().back(), context_.plan.tables[table_]->key);
}

void RowWalk::UseAndReadOn(const std::function<void()>& use) {
  std::future<void> fetched;
  if (!at_end_) {
    fetched = std::async(std::launch::async, &RowWalk::Fetch, this,
                         KeyOf(rows().back(), context_.plan.tables[table_]->key),
                         context_.sizer.rows(table_, most_rows_), std::ref(next_));
  }
  use();
  Advance();
  if (!fetched.valid()) return;
  try {
    fetched.get();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBusy && error.kind() != ErrorKind::kSchemaChanged) throw;
    refusal_ = std::current_exception();
    return;
  }
  std::swap(chunk_, next_);
  Open();
}

}  // namespace freshet
