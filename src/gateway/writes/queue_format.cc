#include "gateway/writes/queue_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace freshet::gateway {
namespace {

constexpr char kQueueVersion = '1';
constexpr std::string_view kVerbLetters = "siucnafd";

[[noreturn]] void ThrowUnreadable() {
  throw Error(ErrorKind::kCorrupt,
              "a write-behind write is in a format that this Freshet cannot read",
              "run the version that queued it until FRESHET.FLUSH replies");
}

void Put(Cell cell, std::string& out) {
  constexpr std::array<uint32_t, 1> kOnly{0};
  AppendPacked(&cell, kOnly, out);
}

void Put(std::string_view text, std::string& out) { Put(Cell(text), out); }

uint32_t ColumnNamed(const TableSchema& table, std::string_view name) {
  if (const std::optional<uint32_t> id = table.FindColumn(name)) return *id;
  throw Error(ErrorKind::kSchemaChanged,
              fmt::format("{} no longer has the column `{}`", table.name, Printable(name)),
              "restore the column");
}

}  // namespace

Cell CellReader::Next() {
  size_t head = 0;
  for (unsigned shift = 0;; shift += 7) {
    if (rest_.empty() || shift > 28) ThrowUnreadable();
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    head |= size_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  if (head == 0) return Cell::Null();
  if (head - 1 > rest_.size()) ThrowUnreadable();
  const Cell cell(rest_.substr(0, head - 1));
  rest_.remove_prefix(head - 1);
  return cell;
}

QueuedWrite QueuedWrite::Parse(std::string_view bytes) {
  CellReader parts(bytes);
  const std::string_view head = parts.Text();
  if (head.size() != 2 || head[0] != kQueueVersion || kVerbLetters.find(head[1]) == head.npos) {
    ThrowUnreadable();
  }
  return {bytes,        static_cast<Verb>(head[1]),
          parts.Text(), parts.Text(),
          parts.Text(), parts.Next(),
          parts.Text()};
}

void AppendQueued(const RowWrite& write, std::string_view key, std::string& bytes) {
  thread_local std::string fields;
  thread_local std::string parts;
  fields.clear();
  for (const uint32_t id : write.columns) {
    Put(write.scope->schema->columns[id].name, fields);
    Put(write.row[id], fields);
  }
  const std::array head{kQueueVersion, static_cast<char>(write.verb)};
  parts.clear();
  Put(std::string_view(head.data(), head.size()), parts);
  Put(write.scope->descriptor, parts);
  Put(key, parts);
  Put(write.row_id, parts);
  Put(Adds(write.verb) ? write.sum : Cell::Null(), parts);
  Put(fields, parts);
  Put(parts, bytes);
}

std::string DescribeScope(const Scope& scope) {
  const TableSchema& table = *scope.schema;
  Key names;
  for (const uint32_t id : scope.key_columns) names.push_back(table.columns[id].name);
  Key parts{table.name, Pack(names)};
  for (const Filter& filter : scope.filters) {
    Key words{table.columns[filter.column].name, filter.any_value ? "*" : "",
              filter.null ? "-" : ""};
    words.insert(words.end(), filter.values.begin(), filter.values.end());
    parts.push_back(Pack(words));
  }
  return Pack(parts);
}

Scope BindScope(std::string_view descriptor, std::shared_ptr<const TableSchema> table) {
  Scope scope{.descriptor = std::string(descriptor)};
  CellReader parts(descriptor);
  parts.Next();
  for (CellReader names(parts.Text()); !names.done();) {
    scope.key_columns.push_back(ColumnNamed(*table, names.Text()));
  }
  while (!parts.done()) {
    CellReader words(parts.Text());
    Filter& filter =
        scope.filters.emplace_back(Filter{.column = ColumnNamed(*table, words.Text())});
    filter.kind = table->columns[filter.column].kind;
    filter.any_value = !words.Text().empty();
    filter.null = !words.Text().empty();
    while (!words.done()) filter.values.emplace_back(words.Text());
  }
  scope.schema = std::move(table);
  return scope;
}

RowWrite BindWrite(const QueuedWrite& queued, const Scope& scope, Arena& arena) {
  const TableSchema& table = *scope.schema;
  Cell* const row = arena.Make<Cell>(table.columns.size());
  auto* const named = arena.Make<uint32_t>(table.columns.size());
  if (!Unpack(queued.row_id, scope.key_columns, row)) ThrowUnreadable();
  size_t count = 0;
  for (CellReader fields(queued.fields); !fields.done(); ++count) {
    const uint32_t id = ColumnNamed(table, fields.Text());
    if (count == table.columns.size()) ThrowUnreadable();
    named[count] = id;
    row[id] = fields.Next();
  }
  if (count != 1 && (Adds(queued.verb) || queued.verb == Verb::kSetIfNull)) ThrowUnreadable();
  return {.scope = &scope,
          .verb = queued.verb,
          .row_id = queued.row_id,
          .row = row,
          .columns = {named, count}};
}

}  // namespace freshet::gateway
