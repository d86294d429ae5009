#include "gateway/writes/pending_rows.h"

#include <algorithm>

#include "core/decimal.h"

namespace freshet::gateway {
namespace {

Decimal NumberOrZero(std::string_view text) { return Decimal::Parse(text).value_or(Decimal()); }

}  // namespace

void Patch::Add(const RowWrite& write) {
  if (write.verb == Verb::kDelete) {
    *this = {.deleted = true, .cells = cells};
    std::fill_n(cells, write.scope->schema->columns.size(), Cell());
  } else if (write.applied || write.verb == Verb::kClear) {
    creates |= write.verb != Verb::kClear;
    for (const uint32_t id : write.columns) cells[id] = write.Result(id);
  }
}

Row Patch::Over(Row stored, const Scope& scope, Row key, Arena& arena) const {
  if (deleted) stored = nullptr;
  if (stored == nullptr && !creates) return nullptr;
  Cell* const row =
      stored == nullptr ? NewRow(scope, key, arena) : CopyRow(*scope.schema, stored, arena);
  for (const Filter& filter : scope.filters) {
    const Cell written = cells[filter.column];
    if (!written.is_hole() && !filter.Accepts(written)) return nullptr;
  }
  for (size_t id = 0; id < scope.schema->columns.size(); ++id) {
    if (!cells[id].is_hole()) row[id] = cells[id];
    if (row[id].is_hole()) row[id] = Cell::Null();
  }
  return row;
}

// A condition was true when its write was taken, but another gateway's write may have got in first.
bool PendingRows::IsVoid(const QueuedWrite& write, const PendingRow& row) {
  if (write.verb == Verb::kInsert) return row.created != 0;
  if (write.verb == Verb::kUpdate || write.verb == Verb::kClear) {
    return row.deleted != 0 && row.created == 0;
  }
  if (write.verb != Verb::kSetIfNull) return false;
  const auto field = std::ranges::find(row.fields, CellReader(write.fields).Text(), &Field::name);
  return field != row.fields.end() && field->value.has_value();
}

void PendingRows::Add(const QueuedWrite& write, uint64_t sequence,
                      std::optional<Clock::time_point> as_of) {
  PendingRow& row = by_descriptor_[write.descriptor][write.row_id];
  row.last = sequence;
  if (!as_of) row.foreign = sequence;
  if (IsVoid(write, row)) return;
  if (write.verb == Verb::kDelete) {
    row = {.deleted = sequence, .foreign = row.foreign, .last = sequence};
    return;
  }
  if (write.verb != Verb::kClear) row.created = sequence;
  for (CellReader fields(write.fields); !fields.done();) {
    const std::string_view name = fields.Text();
    Cell value = fields.Next();
    auto field = std::ranges::find(row.fields, name, &Field::name);
    const bool known = field != row.fields.end();
    if (!known) {
      if (row.fields.empty()) row.fields.reserve(Adds(write.verb) ? 1 : 8);
      field = row.fields.emplace(row.fields.end());
    }
    if (Adds(write.verb)) {
      std::string sum =
          known || row.deleted != 0
              ? (NumberOrZero(field->value.text()) + NumberOrZero(value.text())).Text()
              : std::string(write.expected_sum.text());
      if (!field->sums) field->sums = std::make_unique<decltype(Field::sums)::element_type>();
      value = Cell(field->sums->emplace_back(sequence, std::move(sum)).second);
    } else {
      field->sums.reset();
    }
    const Clock::time_point start = as_of.value_or(Clock::time_point::min());
    if (!Adds(write.verb)) field->as_of = Clock::time_point::max();
    if (!IsBlind(write.verb) || !as_of) field->as_of = std::min(field->as_of, start);
    field->name = name;
    field->value = value;
    field->sequence = sequence;
  }
}

void PendingRows::Correct(const QueuedWrite& write, uint64_t sequence, std::string_view sum) {
  auto* const row = const_cast<PendingRow*>(FindRow(write.descriptor, write.row_id));
  if (row == nullptr) return;
  const auto field = std::ranges::find(row->fields, CellReader(write.fields).Text(), &Field::name);
  if (field == row->fields.end() || !field->sums) return;
  auto& sums = *field->sums;
  while (sums.size() > 1 && sums.front().first < sequence) sums.pop_front();
  if (sums.front().first != sequence) return;
  field->as_of = Clock::now();
  if (sums.front().second == sum) return;
  const Decimal shift = NumberOrZero(sum) + -NumberOrZero(sums.front().second);
  for (auto& [number, text] : sums) text = (NumberOrZero(text) + shift).Text();
  field->value = Cell(sums.back().second);
}

void PendingRows::Doubt() {
  for (auto& [descriptor, rows] : by_descriptor_) {
    for (auto& [id, row] : rows) {
      row.foreign = row.last;
      for (Field& field : row.fields) field.as_of = Clock::time_point::min();
    }
  }
}

void PendingRows::Retire(const QueuedWrite& write, uint64_t sequence) {
  const auto rows = by_descriptor_.find(write.descriptor);
  if (rows == by_descriptor_.end()) return;
  const auto found = rows->second.find(write.row_id);
  if (found == rows->second.end()) return;
  PendingRow& row = found->second;
  if (row.last <= sequence) {
    rows->second.erase(found);
    if (rows->second.empty()) by_descriptor_.erase(rows);
    return;
  }
  if (row.deleted <= sequence) row.deleted = 0;
  if (row.created <= sequence) row.created = 0;
  if (row.foreign <= sequence) row.foreign = 0;
  std::erase_if(row.fields, [sequence](const Field& field) { return field.sequence <= sequence; });
  for (Field& field : row.fields) {
    while (field.sums && field.sums->front().first <= sequence) field.sums->pop_front();
  }
}

const PendingRows::PendingRow* PendingRows::FindRow(std::string_view descriptor,
                                                    std::string_view row_id) const {
  const auto rows = by_descriptor_.find(descriptor);
  if (rows == by_descriptor_.end()) return nullptr;
  const auto found = rows->second.find(row_id);
  return found == rows->second.end() ? nullptr : &found->second;
}

std::optional<Patch> PendingRows::Find(const Scope& scope, std::string_view row_id,
                                       Arena& arena) const {
  const PendingRow* const row = FindRow(scope.descriptor, row_id);
  if (row == nullptr) return std::nullopt;
  Cell* const cells = arena.Make<Cell>(scope.schema->columns.size());
  auto as_of = row->foreign != 0 ? Clock::time_point::min() : Clock::time_point::max();
  for (const Field& field : row->fields) {
    as_of = std::min(as_of, field.as_of);
    const std::optional<uint32_t> id = scope.schema->FindColumn(field.name);
    if (id) cells[*id] = field.value.is_null() ? field.value : Cell(arena.Copy(field.value.text()));
  }
  return Patch{
      .deleted = row->deleted != 0, .creates = row->created != 0, .cells = cells, .as_of = as_of};
}

bool PendingRows::Holds(const Scope& scope, std::string_view row_id) const {
  return FindRow(scope.descriptor, row_id) != nullptr;
}

bool PendingRows::HoldsStrangers(const Scope& scope) const {
  return std::ranges::any_of(by_descriptor_, [&](const auto& entry) {
    return entry.first != scope.descriptor && CellReader(entry.first).Text() == scope.schema->name;
  });
}

}  // namespace freshet::gateway
