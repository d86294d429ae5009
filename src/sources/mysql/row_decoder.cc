#include "sources/mysql/row_decoder.h"

#include <algorithm>

#include "sources/mysql/json_diff.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

// A current row ends at the largest TIMESTAMP, which MariaDB 11.5 raised.
bool IsEndOfTime(std::string_view stored) {
  const uint64_t seconds = ByteReader(stored).BigEndian(4);
  return seconds == INT32_MAX || seconds == UINT32_MAX;
}

}  // namespace

bool RowDecoder::Decode(const RowsHeader& header, std::string_view body, Batch& batch) {
  header_ = header;
  const size_t width = header.layout->fields.size();
  ByteReader reader(body);
  if (ReadPacked(reader) != width) ThrowCorrupt("rows that do not match their table map");
  const Image first = ReadImage(reader);
  const Image second = header.op == Op::kUpdate ? ReadImage(reader) : Image();
  if (first.count == 0) return false;
  if (header.compressed) {
    Inflate(reader.rest(), inflated_);
    reader = ByteReader(inflated_);
  }
  stored_.resize(width);
  bool keyed = true;
  while (keyed && !reader.empty()) keyed = ReadChange(first, second, reader, batch);
  if (header.compressed) Recycle(inflated_);
  return keyed;
}

RowDecoder::Image RowDecoder::ReadImage(ByteReader& reader) const {
  const size_t width = header_.layout->fields.size();
  Image image{.present = reader.Bytes((width + 7) / 8)};
  for (size_t i = 0; i < width; ++i) image.count += BitAt(image.present, i) ? 1 : 0;
  image.whole = image.count == width;
  return image;
}

bool RowDecoder::ReadChange(const Image& first, const Image& second, ByteReader& reader,
                            Batch& batch) {
  DecodedRow before;
  DecodedRow after;
  (header_.op == Op::kInsert ? after : before) = ReadRow(first, nullptr, reader, batch.arena);
  if (header_.op == Op::kUpdate) {
    after = ReadRow(second, before.cells, reader, batch.arena);
    if (!second.whole) FillUnchanged(second, before.cells, after.cells);
    if (after.era == Era::kUnknown) after.era = before.era;
  }
  for (DecodedRow* row : {&before, &after}) {
    if (row->cells == nullptr) continue;
    if (!HasValues(row->cells, header_.layout->schema->key)) return false;
    if (header_.layout->period_end && row->era == Era::kUnknown) return false;
    if (row->era == Era::kHistory) row->cells = nullptr;
  }
  if (before.cells == nullptr && after.cells == nullptr) return true;

  Op op = Op::kUpdate;
  if (before.cells == nullptr) op = Op::kInsert;
  if (after.cells == nullptr) op = Op::kDelete;
  batch.changes.push_back({.op = op,
                           .cascades = header_.cascades,
                           .table = header_.layout->table,
                           .before = before.cells,
                           .after = after.cells});
  return true;
}

// `before` is set for the new row of an update.
RowDecoder::DecodedRow RowDecoder::ReadRow(const Image& image, const Cell* before,
                                           ByteReader& reader, Arena& arena) {
  const Layout& layout = *header_.layout;
  const std::string_view edited = before != nullptr ? ReadEditedBits(reader) : std::string_view();
  const std::string_view nulls = reader.Bytes((image.count + 7) / 8);
  DecodedRow row{.cells = arena.Make<Cell>(layout.schema->columns.size())};
  size_t present = 0;
  size_t json_seen = 0;
  for (size_t i = 0, width = layout.fields.size(); i < width; ++i) {
    const Field& field = layout.fields[i];
    const bool is_edit = !edited.empty() && field.type == Type::kJson && BitAt(edited, json_seen++);
    if (!image.whole && !BitAt(image.present, i)) continue;
    const bool is_null = BitAt(nulls, present++);
    const std::string_view stored = is_null ? std::string_view() : field.TakeStored(reader);
    if (layout.period_end == i) row.era = IsEndOfTime(stored) ? Era::kCurrent : Era::kHistory;
    if (field.column == Field::kUnwanted) continue;

    Cell& cell = row.cells[field.column];
    if (is_null) {
      cell = Cell::Null();
    } else if (is_edit) {
      cell = ApplyEdits(i, before, stored, arena);
    } else if (before != nullptr && before[field.column].has_value() && stored == stored_[i]) {
      cell = before[field.column];
    } else {
      cell = Cell(printer_.Print(field, stored, arena));
      stored_[i] = stored;
    }
  }
  return row;
}

// A bit for each JSON column of the table, set if the row has edits in place of a document.
std::string_view RowDecoder::ReadEditedBits(ByteReader& reader) const {
  if (!header_.json_edits) return {};
  const uint64_t options = ReadPacked(reader);
  if (options > 1) ThrowCorrupt("a row with unknown value options");
  return options == 0 ? std::string_view() : reader.Bytes((header_.layout->json_fields + 7) / 8);
}

Cell RowDecoder::ApplyEdits(size_t field, const Cell* before, std::string_view edits,
                            Arena& arena) {
  if (!before[header_.layout->fields[field].column].has_value()) return {};
  Recycle(json_);
  return PrintEditedJson(stored_[field], edits, json_) ? Cell(arena.Copy(json_)) : Cell();
}

void RowDecoder::FillUnchanged(const Image& image, Row before, Cell* after) const {
  const Layout& layout = *header_.layout;
  const ColumnIds& key = layout.schema->key;
  // MariaDB logs REPLACE as an update of the columns that it names, though it resets the others
  // to their defaults. Any update that writes the key may be one.
  const bool may_replace =
      layout.flavor == Flavor::kMariadb &&
      std::ranges::any_of(key, [&](uint32_t id) { return !after[id].is_hole(); });
  for (size_t i = 0; i < layout.fields.size(); ++i) {
    const uint32_t id = layout.fields[i].column;
    if (id == Field::kUnwanted || BitAt(image.present, i)) continue;
    // A generated column can change with its inputs and still be left out.
    const bool in_doubt = may_replace || layout.schema->columns[id].generated;
    if (in_doubt && std::ranges::count(key, id) == 0) continue;
    after[id] = before[id].is_hole() ? Cell::Unchanged() : before[id];
  }
}

}  // namespace freshet::mysql
