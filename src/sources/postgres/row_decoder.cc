#include "sources/postgres/row_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "sources/postgres/catalog.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

Cell* CopyKey(const Layout& layout, Row row, Arena& arena) {
  Cell* const key = arena.Make<Cell>(layout.cells.size());
  for (const uint32_t cell : layout.key) key[cell] = row[cell];
  return key;
}

// "Unchanged" says nothing in a row that has no earlier one.
void ForgetUnchanged(Cell* row, size_t size) {
  std::replace_if(row, row + size, [](const Cell& cell) { return cell.is_unchanged(); }, Cell());
}

bool VacatesKey(const Layout& layout, const Change& change) {
  if (change.op != Op::kUpdate) return change.op == Op::kDelete;
  return Differ(change.before, change.after, layout.key);
}

bool HasTrustedLabels(const Layout& layout, Row row, Lsn lsn) {
  return std::ranges::all_of(layout.labels, [&](const auto& column) {
    const auto& [cell, trusted_from] = column;
    if (!row[cell].has_value()) return true;
    const auto label = trusted_from.find(row[cell].text());
    return label != trusted_from.end() && lsn >= label->second;
  });
}

// Whether what was logged for one type is still text that the other could have.
bool Converts(uint32_t from, uint32_t to) {
  constexpr uint32_t kText = 25;
  constexpr uint32_t kVarchar = 1043;
  if (KindOfType(to) == ValueKind::kInteger) return KindOfType(from) == ValueKind::kInteger;
  return to == kText || to == kVarchar;
}

}  // namespace

void ThrowBadMessage(std::string_view fault) {
  throw Error(ErrorKind::kCorrupt, fmt::format("PostgreSQL's log stream has {}", fault),
              "check the database's log for damage; if it is sound, report this as a bug");
}

RowDecoder::RowDecoder(const TableList& tables)
    : layouts_(MakeLayouts(tables)), reset_in_(tables.size()) {
  for (const Layout& layout : layouts_) layouts_by_oid_.emplace(layout.relation->oid, &layout);
}

bool RowDecoder::ReadRelation(ByteReader message) {
  const auto oid = static_cast<uint32_t>(message.BigEndian(4));
  message.Terminated();  // Schema.
  message.Terminated();  // Name.
  message.Byte();        // Kind of replica identity.
  std::vector<WireColumn> columns;
  for (uint64_t count = message.BigEndian(2); count > 0; --count) {
    WireColumn& column = columns.emplace_back();
    column.in_identity = (message.Byte() & 1U) != 0;
    column.name = message.Terminated();
    column.type = static_cast<uint32_t>(message.BigEndian(4));
    message.Bytes(4);  // Type modifier.
  }

  std::vector<Route>& routes = routes_[oid];
  routes.clear();
  bool reshaped = false;
  for (auto [next, end] = layouts_by_oid_.equal_range(oid); next != end; ++next) {
    const Layout& layout = *next->second;
    const auto is_new = [&](const WireColumn& column) {
      return layout.relation->Find(column.name) == nullptr;
    };
    routes.push_back(MakeRoute(layout, columns));
    reshaped = reshaped || !routes.back().fits || std::ranges::any_of(columns, is_new);
  }
  std::ranges::sort(routes, {}, [](const Route& route) { return route.layout->table; });
  return reshaped;
}

RowDecoder::Route RowDecoder::MakeRoute(const Layout& layout, std::vector<WireColumn> columns) {
  Route route{.layout = &layout, .columns = std::move(columns)};
  const bool full = std::ranges::all_of(route.columns, &WireColumn::in_identity);
  for (uint32_t cell = 0; cell < layout.cells.size(); ++cell) {
    if (Connect(cell, full, route)) continue;
    route.fits = false;
    if (std::ranges::count(layout.key, cell) > 0) route.keyed = false;
  }
  return route;
}

// Returns whether the log gives the cell, or what to compute it from.
bool RowDecoder::Connect(uint32_t cell, bool full_identity, Route& route) {
  const Layout& layout = *route.layout;
  const Attribute* const attribute = layout.cells[cell];
  if (attribute == nullptr) return false;
  const bool in_key = std::ranges::count(layout.key, cell) > 0;
  const auto sent = std::ranges::find(route.columns, attribute->name, &WireColumn::name);
  if (sent == route.columns.end()) {
    const auto formula = std::ranges::find(layout.formulas, cell, &Formula::cell);
    if (formula == layout.formulas.end()) return false;
    if (in_key && (!full_identity || !attribute->computable || layout.keys_collide)) return false;
    route.unsent.push_back(&*formula);
    return true;
  }
  if (in_key && !sent->in_identity) return false;
  if (sent->type != attribute->type) {
    if (!Converts(sent->type, attribute->type)) return false;
    route.fits = false;
  }
  sent->cell = cell;
  sent->binary = attribute->kind == ValueKind::kBinary;
  return true;
}

const std::vector<RowDecoder::Route>& RowDecoder::RoutesOf(ByteReader& message) const {
  const auto found = routes_.find(static_cast<uint32_t>(message.BigEndian(4)));
  if (found == routes_.end()) ThrowBadMessage("a change to a relation that it has not described");
  return found->second;
}

void RowDecoder::ReadRow(char type, Lsn lsn, ByteReader message, Batch& batch) {
  for (const Route& route : RoutesOf(message)) {
    bool fits = route.fits;
    if (fits || (route.keyed && route.layout->has_events)) {
      const Change change = ReadChange(route, type, message, batch.arena);
      Emit(route, change, batch);
      fits =
          fits && (change.after == nullptr || HasTrustedLabels(*route.layout, change.after, lsn));
    }
    if (!fits) Reset(route.layout->table, batch);
  }
}

void RowDecoder::ReadTruncate(ByteReader message, Batch& batch) {
  uint64_t count = message.BigEndian(4);
  message.Byte();  // CASCADE and RESTART IDENTITY. Tables reached by the first are listed.
  std::map<uint32_t, size_t> spared_leaves;  // By table.
  for (; count > 0; --count) {
    for (const Route& route : RoutesOf(message)) {
      --spared_leaves.try_emplace(route.layout->table, route.layout->leaves).first->second;
    }
  }
  for (const auto& [table, spared] : spared_leaves) {
    batch.changes.push_back({.op = Op::kReset, .truncated = spared == 0, .table = table});
  }
}

Cell* RowDecoder::ReadTuple(const Route& route, bool key_only, ByteReader& message, Arena& arena) {
  if (message.BigEndian(2) != route.columns.size()) ThrowBadMessage("a row of the wrong width");
  Cell* const row = arena.Make<Cell>(route.layout->cells.size());
  for (const WireColumn& column : route.columns) {
    // In an old key the other columns are sent as NULL, whatever they held.
    const bool wanted = column.cell != WireColumn::kUnused && (column.in_identity || !key_only);
    const uint8_t form = message.Byte();
    if (form == 't') {
      const std::string_view text = message.Bytes(message.BigEndian(4));
      if (wanted) row[column.cell] = DecodeValue(text, column.binary, arena);
    } else if (form == 'n' || form == 'u') {
      if (wanted) row[column.cell] = form == 'n' ? Cell::Null() : Cell::Unchanged();
    } else {
      ThrowBadMessage("a value in an unknown form");
    }
  }
  return row;
}

Change RowDecoder::ReadChange(const Route& route, char type, ByteReader message, Arena& arena) {
  const Layout& layout = *route.layout;
  const size_t width = layout.cells.size();
  Change change{.table = layout.table};
  uint8_t part = message.Byte();
  if (type != 'I' && (part == 'K' || part == 'O')) {
    change.before = ReadTuple(route, part == 'K', message, arena);
    ForgetUnchanged(change.before, width);
    if (type == 'U') part = message.Byte();
  }
  if (type != 'D' && part == 'N') change.after = ReadTuple(route, false, message, arena);
  if ((type == 'D' ? change.before : change.after) == nullptr || !message.empty()) {
    ThrowBadMessage("a change with the wrong parts");
  }

  if (type == 'I') {
    ForgetUnchanged(change.after, width);
    return change;
  }
  change.op = type == 'U' ? Op::kUpdate : Op::kDelete;
  if (change.before == nullptr) {
    change.before = CopyKey(layout, change.after, arena);
  } else if (change.after != nullptr) {
    for (size_t cell = 0; cell < width; ++cell) {
      if (change.after[cell].is_unchanged() && !change.before[cell].is_hole()) {
        change.after[cell] = change.before[cell];
      }
    }
  }
  return change;
}

void RowDecoder::Emit(const Route& route, Change change, Batch& batch) {
  const Layout& layout = *route.layout;
  const auto has_key = [&](Row row) {
    return row == nullptr || std::ranges::all_of(layout.key, [&](uint32_t cell) {
             return row[cell].has_value() ||
                    std::ranges::count(route.unsent, cell, &Formula::cell) > 0;
           });
  };
  if (!has_key(change.before) || !has_key(change.after)) {
    Reset(layout.table, batch);
    return;
  }
  if (layout.keys_collide && VacatesKey(layout, change)) {
    // Another row may have taken the key already, so it is not known to be gone.
    Cell* const key = CopyKey(layout, change.before, batch.arena);
    batch.changes.push_back({.op = Op::kReread, .table = layout.table, .after = key});
    if (change.op == Op::kDelete) return;
    change = {.op = Op::kInsert, .table = layout.table, .after = change.after};
    ForgetUnchanged(change.after, layout.cells.size());
  }
  if (change.before != nullptr) NoteMissing(route, change.before, batch.changes.size());
  if (change.after != nullptr) NoteMissing(route, change.after, batch.changes.size());
  batch.changes.push_back(change);
}

void RowDecoder::NoteMissing(const Route& route, Cell* row, size_t change) {
  const auto unchanged = [&](uint32_t input) { return row[input].is_unchanged(); };
  for (const Formula* const formula : route.unsent) {
    if (!HasHole(row, formula->inputs)) {
      if (route.layout->cells[formula->cell]->computable) {
        missing_.push_back({route.layout, formula, row, change});
      }
    } else if (std::ranges::all_of(formula->inputs, unchanged)) {
      row[formula->cell] = Cell::Unchanged();
    }
  }
}

// A rebuild starts after the whole transaction is visible, so one reset stands for all its rows.
void RowDecoder::Reset(uint32_t table, Batch& batch) {
  if (std::exchange(reset_in_[table], transaction_) == transaction_) return;
  batch.changes.push_back({.op = Op::kReset, .table = table});
}

}  // namespace freshet::postgres
