#include "pipeline/row_walk.h"

namespace freshet {

void RowWalk::Read(size_t most_rows) {
  const TableSchema& schema = *context_.plan.tables[table_];
  chunk_.Clear();
  const size_t rows = std::min(most_rows, context_.sizer.rows(table_));
  const bool at_end =
      filter_.lowest.empty() && filter_.highest.empty()
          ? context_.database.Scan(schema, cursor_, rows, 2 * ReadSizer::kBytes, chunk_)
          : context_.database.ScanWhere(schema, filter_, cursor_, rows, 2 * ReadSizer::kBytes,
                                        chunk_);
  context_.sizer.Learn(table_, chunk_);
  window_.emplace(context_.windows, table_, context_.database.EndOfLog());
  at_end_ = at_end;
  numbers_.clear();
  for (const Row row : chunk_.rows) numbers_.push_back(window_->Watch(Pack(row, schema.key)));
}

std::vector<Row> RowWalk::Untouched() const {
  std::vector<Row> rows;
  rows.reserve(numbers_.size());
  for (size_t i = 0; i < numbers_.size(); ++i) {
    if (window()->fate(numbers_[i]) == Window::Fate::kUntouched) rows.push_back(chunk_.rows[i]);
  }
  return rows;
}

void RowWalk::Advance() {
  window_.reset();
  if (!chunk_.rows.empty()) cursor_ = KeyOf(chunk_.rows.back(), context_.plan.tables[table_]->key);
}

}  // namespace freshet
