#include "gateway/writes/journal.h"

#include <algorithm>
#include <initializer_list>

#include "core/text.h"
#include "gateway/writes/queue_format.h"

namespace freshet::gateway {
namespace {

Row MakeRow(std::initializer_list<std::string_view> texts, Arena& arena) {
  Cell* const row = arena.Make<Cell>(texts.size());
  std::ranges::transform(texts, row, [&](std::string_view text) { return Cell(arena.Copy(text)); });
  return row;
}

}  // namespace

Journal::Journal(const Config& config)
    : tables_{{"freshet_" + config.name + "_applied",
               {{"epoch"}, {"last_offset", ValueKind::kInteger}}},
              {"freshet_" + config.name + "_rejected",
               {{"id"}, {"reason", ValueKind::kBinary}, {"payload", ValueKind::kBinary}}}} {}

void Journal::Install(Writer& writer) const {
  for (const OwnTable& table : tables_) {
    if (!writer.Exists(table)) writer.Create(table);
  }
}

Journal::Offsets Journal::LockOffsets(Writer& writer, const Offsets& wanted) const {
  RowSet found;
  std::vector<Row> keys;
  keys.reserve(wanted.size());
  for (const auto& [epoch, offset] : wanted) keys.push_back(MakeRow({epoch}, found.arena));
  writer.Lock(writer.Describe(offsets()), {0}, keys, {0, 1}, found);
  Offsets locked;
  for (const Row row : found.rows) {
    locked.emplace(row[0].text(), ParseNumber<uint64_t>(row[1].text()).value_or(0));
  }
  return locked;
}

void Journal::Advance(Writer& writer, const Offsets& locked, const Offsets& to) const {
  const TableSchema table = writer.Describe(offsets());
  Arena arena;
  std::vector<Row> fresh;
  std::vector<RowUpdate> moved;
  for (const auto& [epoch, offset] : to) {
    const Row row = MakeRow({epoch, std::to_string(offset)}, arena);
    if (const auto held = locked.find(epoch); held == locked.end()) {
      fresh.push_back(row);
    } else if (held->second < offset) {
      moved.push_back({row, row});
    }
  }
  if (!moved.empty()) writer.Update(table, {1}, moved);
  try {
    if (!fresh.empty()) writer.Insert(table, {0, 1}, fresh);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRejected) throw;
    throw Error(ErrorKind::kBusy, error.cause(), "none, if another Freshet applied the writes");
  }
}

void Journal::Keep(Writer& writer, std::span<const Rejection> rejections) const {
  if (rejections.empty()) return;
  Arena arena;
  std::vector<Row> rows;
  for (const Rejection& each : rejections) {
    rows.push_back(MakeRow({each.id, each.reason, each.write}, arena));
  }
  writer.Insert(writer.Describe(rejected()), {0, 1, 2}, rows);
}

bool Journal::Take(Writer& writer, const Rejection& rejection) const {
  const TableSchema table = writer.Describe(rejected());
  RowSet found;
  const Row key = MakeRow({rejection.id}, found.arena);
  writer.Lock(table, {0}, {&key, 1}, {0}, found);
  if (!found.rows.empty()) writer.Delete(table, found.rows);
  return !found.rows.empty();
}

std::vector<Rejection> Journal::List(Writer& writer, Database& database, const std::string& after,
                                     size_t most) const {
  constexpr size_t kPageBytes = size_t{16} << 20;
  if (!writer.Exists(rejected())) return {};
  RowSet found;
  database.Scan(writer.Describe(rejected()), after.empty() ? Key() : Key{after}, most, kPageBytes,
                found);
  std::vector<Rejection> rejections;
  rejections.reserve(found.rows.size());
  for (const Row row : found.rows) {
    rejections.push_back({std::string(row[0].text()), std::string(row[1].text()),
                          std::string(row[2].text()),
                          std::string(QueuedWrite::Parse(row[2].text()).key)});
  }
  return rejections;
}

}  // namespace freshet::gateway
