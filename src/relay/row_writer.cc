#include "relay/row_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace freshet::relay {
namespace {

Error Lacks(const View& view, Row row, const ColumnIds& columns, std::string_view which) {
  const auto hole = std::ranges::find_if(columns, [&](uint32_t id) { return row[id].is_hole(); });
  return {ErrorKind::kCorrupt,
          fmt::format("it lacks the {} value of `{}`, which `{}` needs", which,
                      Printable(view.schema->columns[*hole].name), view.pattern.text()),
          "have the database log whole rows (REPLICA IDENTITY FULL, or binlog_row_image=FULL), or "
          "leave that column out of the entry"};
}

}  // namespace

RowWriter::RowWriter(const Plan& plan, const debezium::Layout& layout, Sink& sink, Arena& arena)
    : plan_(plan),
      table_(*plan.tables[0]),
      sink_(sink),
      arena_(arena),
      given_columns_(layout.fields.size()),
      same_columns_(std::ranges::equal(table_.columns, layout.fields, {}, &Column::name,
                                       &debezium::decoding::Field::name)),
      absent_(layout.whole ? Cell::Null() : Cell()),
      net_(plan.tables) {
  for (const Column& column : table_.columns) {
    const auto field =
        std::ranges::find(layout.fields, column.name, &debezium::decoding::Field::name);
    sources_.push_back(static_cast<uint32_t>(field - layout.fields.begin()));
  }
}

void RowWriter::Choose(const std::function<bool(const View&)>& wanted) {
  netted_.clear();
  others_.clear();
  for (size_t id = 0; id < plan_.size(); ++id) {
    const View& view = plan_.view(id);
    if (wanted(view))
      (id < plan_.views.size() && view.primary ? netted_ : others_).push_back(&view);
  }
}

Cell* RowWriter::Narrow(Row row) {
  // The decoder made the cells for this writer alone.
  if (row == nullptr || same_columns_) return const_cast<Cell*>(row);
  Cell* const cells = arena_.Make<Cell>(sources_.size());
  for (size_t id = 0; id < sources_.size(); ++id) {
    cells[id] = sources_[id] < given_columns_ ? row[sources_[id]] : absent_;
  }
  return cells;
}

void RowWriter::Add(const debezium::Decoded& decoded) {
  Change change{.op = Op::kDelete,
                .before = Narrow(decoded.event.before),
                .after = Narrow(decoded.event.after)};
  if (change.after != nullptr) change.op = Op::kInsert;
  for (size_t id = 0; change.after != nullptr && id < sources_.size(); ++id) {
    if (!change.after[id].is_hole()) continue;
    has_holes_ = true;
    if (change.before == nullptr) continue;
    change.op = Op::kUpdate;
    if (!change.before[id].is_hole()) change.after[id] = change.before[id];
  }

  Event event = decoded.event;
  event.before = change.before;
  event.after = change.after;
  for (const View* view : others_) {
    if (view->is_feed()) {
      sink_.Append(*view, event);
    } else if (view->is_rule()) {
      Invalidate(*view, event, decoded.tombstone);
    } else {
      WriteChange(*view, event, decoded.tombstone);
    }
  }
  if (netted_.empty()) return;
  // Debezium sends a change of key as a delete and an insert, but another producer may not.
  if (event.Moves(table_.key)) change.op = Op::kUpdate;
  net_.Add(change);
}

// A tombstone follows the delete that has the old row, or is all that compaction has left of it.
void RowWriter::WriteChange(const View& view, const Event& event, bool tombstone) {
  if (tombstone) return;
  if (const Row before = event.before; before != nullptr) {
    if (HasHole(before, view.identity)) throw Lacks(view, before, view.identity, "old");
    if (event.after == nullptr || Differ(before, event.after, view.identity)) Erase(view, before);
  }
  if (event.after != nullptr) Write(view, event.after);
}

void RowWriter::Invalidate(const View& rule, const Event& event, bool tombstone) {
  for (const Row row : {event.before, event.after}) {
    if (row == nullptr) continue;
    if (HasValues(row, rule.key_columns)) {
      sink_.Invalidate(rule, rule.KeyFor(row));
    } else if (!tombstone && HasHole(row, rule.key_columns)) {
      throw Lacks(rule, row, rule.key_columns, row == event.before ? "old" : "new");
    }
  }
}

void RowWriter::Flush() {
  if (std::exchange(has_holes_, false)) {
    for (const View* view : netted_) {
      if (!view->is_set()) Recall(*view);
    }
  }
  Cell* const gone = arena_.Make<Cell>(sources_.size());
  for (const View* view : netted_) {
    for (const NetRow& row : net_.rows()) {
      if (row.after != nullptr) {
        Write(*view, row.after);
      } else if (Unpack(row.key, table_.key, gone)) {
        Erase(*view, gone);
      }
    }
  }
  net_.Clear();
}

// Fills the values that the records call unchanged from what the sink holds.
void RowWriter::Recall(const View& view) {
  std::vector<std::string> keys;
  std::vector<Cell*> rows;
  for (const NetRow& row : net_.rows()) {
    if (row.after == nullptr || row.origin == NetRow::kNoOrigin) continue;
    if (!HasHole(row.after, view.columns)) continue;
    keys.push_back(view.KeyFor(net_.rows()[row.origin].before));
    rows.push_back(row.after);
  }
  if (keys.empty()) return;
  const std::vector<Row> stored = sink_.Recall(view, keys, arena_);
  for (size_t i = 0; i < stored.size(); ++i) {
    for (const uint32_t id : view.columns) {
      if (stored[i] != nullptr && rows[i][id].is_unchanged()) rows[i][id] = stored[i][id];
    }
  }
}

void RowWriter::Write(const View& view, Row row) {
  const auto shuts_out = [row](const Filter& filter) {
    return !row[filter.column].is_hole() && !filter.Accepts(row[filter.column]);
  };
  const bool whole = !HasHole(row, view.inputs);
  if (!whole && (HasHole(row, view.identity) || std::ranges::none_of(view.filters, shuts_out))) {
    throw Lacks(view, row, view.inputs, "new");
  }
  if (!whole || !view.Holds(row)) {
    Erase(view, row);
    return;
  }
  key_.clear();
  view.AppendKey(row, key_);
  sink_.Put(view, key_, row, PutMode::kAlways);
}

void RowWriter::Erase(const View& view, Row row) {
  if (!HasValues(row, view.identity)) return;
  key_.clear();
  view.AppendKey(row, key_);
  if (view.is_set()) {
    sink_.RemoveMember(view, key_, view.MemberFor(row));
  } else {
    sink_.Remove(key_);
  }
}

}  // namespace freshet::relay
