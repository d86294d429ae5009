#include "sources/mysql/transaction.h"

#include <algorithm>
#include <span>
#include <utility>

namespace freshet::mysql {

void Transaction::Clear() {
  rows_.Truncate(0);
  delivered_ = event_offset_ = event_rows_ = 0;
  truncated_.reset();
  if (!resets_.empty()) resets_.clear();
  if (!savepoints_.empty()) savepoints_.clear();
}

void Transaction::AddRows(const RowsHeader& header, std::string_view body) {
  if (header.layout->readable) rows_.Append(header, body);
  if (!header.layout->fits) ResetInPlaceOf(header);
}

void Transaction::NoteTruncate(const TableName& table, uint64_t offset) {
  truncated_ = tables_->Find(table);
  event_offset_ = offset;
}

void Transaction::ResetInPlaceOf(const RowsHeader& header) {
  if (header.op == Op::kInsert || !header.cascades) {
    resets_.insert(header.layout->table);
  } else {
    tables_->AddTable(DetailOf(*header.layout->schema).name, true, resets_);
  }
}

void Transaction::RollBackTo(const std::string& savepoint) {
  if (const auto found = savepoints_.find(savepoint); found != savepoints_.end()) {
    Undo(std::min(found->second, rows_.end()));
    return;
  }
  // The server also takes é for e in a savepoint's name. Which rows stand is then unknown.
  for (uint64_t offset = 0; offset < rows_.end();) ResetInPlaceOf(rows_.Read(offset).header);
  rows_.Truncate(0);
  savepoints_.clear();
}

void Transaction::Undo(uint64_t from) {
  if (from == rows_.end()) return;
  for (uint64_t offset = from; offset < rows_.end();) {
    const Layout& layout = *rows_.Read(offset).header.layout;
    if (!DetailOf(*layout.schema).transactional) resets_.insert(layout.table);
  }
  rows_.Truncate(from);
  // These would point into the middle of whatever comes next.
  std::erase_if(savepoints_, [&](const auto& savepoint) { return savepoint.second > from; });
}

void Transaction::Attribute(const Origin& commit, const Gtid& gtid, const Place& place) {
  if (empty()) return;
  commit_ = commit;
  id_.clear();
  gtid.Print(id_);
  file_ = place.file;
}

void Transaction::Stamp(Batch& batch, size_t first, uint64_t offset) {
  if (!commit_ || first == batch.changes.size()) return;
  if (origin_ == nullptr) {
    commit_->id = batch.arena.Copy(id_);
    commit_->file = batch.arena.Copy(file_);
    origin_ = &(*batch.arena.Make<Origin>(1) = *commit_);
  }
  if (std::exchange(event_offset_, offset) != offset) event_rows_ = 0;
  for (Change& change : std::span(batch.changes).subspan(first)) {
    change.origin = origin_;
    change.offset = offset;
    change.row = event_rows_++;
  }
}

bool Transaction::Deliver(RowDecoder& decoder, Batch& batch) {
  origin_ = nullptr;
  const size_t first_change = batch.changes.size();
  const size_t first_byte = batch.arena.used_bytes();
  // Once it has been cut, nothing is gained by large pieces.
  const bool cut = delivered_ > 0;
  const size_t max_changes = cut ? Batch::kFullChanges : Batch::kWholeChanges;
  const size_t max_bytes = cut ? Batch::kFullBytes : Batch::kWholeBytes;
  while (delivered_ < rows_.end()) {
    if (batch.changes.size() - first_change > max_changes ||
        batch.arena.used_bytes() - first_byte > max_bytes) {
      if (!batch.unfinished_from) batch.unfinished_from = first_change;
      return false;
    }
    const Spool::Record record = rows_.Read(delivered_);
    const size_t first_row = batch.changes.size();
    if (!decoder.Decode(record.header, record.body, batch)) ResetInPlaceOf(record.header);
    Stamp(batch, first_row, record.header.offset);
  }
  // Those that a cascade may have reached are among them already.
  for (const uint32_t table : resets_) {
    batch.changes.push_back(
        {.op = Op::kReset, .cascades = false, .truncated = table == truncated_, .table = table});
    Stamp(batch, batch.changes.size() - 1, event_offset_);
  }
  batch.unfinished_from.reset();
  return true;
}

}  // namespace freshet::mysql
