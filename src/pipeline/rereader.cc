#include "pipeline/rereader.h"

#include <map>

namespace freshet {

bool Rereader::Begin() {
  if (window_ || stale_.empty()) return false;
  const uint32_t table = table_ = stale_.OldestTable();
  const TableSchema& schema = *context_.plan.tables[table];
  taken_ = stale_.BeginRead(table, context_.sizer.rows(table));
  read_.Clear();
  keys_.clear();
  std::vector<Key> keys;
  for (const std::string& packed : taken_) {
    Cell* row = read_.arena.Make<Cell>(schema.columns.size());
    Unpack(packed, schema.key, row);
    keys_.push_back(row);
    keys.push_back(KeyOf(row, schema.key));
  }
  context_.database.Lookup(schema, schema.key, keys, read_);
  context_.sizer.Learn(table, read_);
  window_.emplace(context_.windows, table, context_.database.EndOfLog());
  for (const std::string& packed : taken_) window_->Watch(packed);
  return true;
}

bool Rereader::Finish(const Position* position) {
  if (!window_ || !window_->Passed(position)) return false;
  const uint32_t table = table_;
  std::map<std::string, Row> found;
  for (const Row row : read_.rows) found[Pack(row, context_.plan.tables[table]->key)] = row;

  std::vector<std::pair<Row, Row>> settled;
  for (size_t i = 0; i < taken_.size(); ++i) {
    const Row row = found[taken_[i]];
    const Window::Fate fate = window_->fate(i);
    if (fate == Window::Fate::kWritten) continue;
    // A cascade that may have passed it by leaves no mark, so the old one must stand.
    if (row != nullptr && stale_.MayHaveUnlinked(table) && cascades_.Reached(*window_, table, row))
      continue;
    Write(keys_[i], row, fate == Window::Fate::kUntouched);
    if (fate == Window::Fate::kUntouched) settled.emplace_back(keys_[i], row);
    stale_.EndRead(table, taken_[i]);
  }
  cascades_.ReplaceRows(table, settled);
  window_.reset();
  return true;
}

// A row that has changed again since the read is still newer than the sink's, and a row that never
// stops changing must move forward somehow. But its other keys may since have passed to other rows.
void Rereader::Write(Row key, Row row, bool settled) {
  for (const uint32_t id : context_.plan.uses[table_].views) {
    const View& view = context_.plan.views[id];
    if (!settled && !view.primary) continue;
    const Row named = row == nullptr ? key : row;
    if (row != nullptr && view.Holds(row)) {
      context_.stage.Put(view, row);
    } else if (HasValues(named, view.identity)) {
      context_.stage.Remove(view, named);
    }
  }
  if (!settled) return;
  for (const uint32_t id : context_.plan.uses[table_].feeds) {
    context_.stage.Append(
        context_.plan.view(id),
        row != nullptr ? Event{.after = row} : Event{.op = EventOp::kDelete, .before = key});
  }
}

}  // namespace freshet
