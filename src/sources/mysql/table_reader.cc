#include "sources/mysql/table_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "core/byte_reader.h"
#include "core/text.h"
#include "sources/mysql/literal.h"
#include "sources/mysql/number_text.h"

namespace freshet::mysql {
namespace {

// Well below max_allowed_packet, and the length at which MariaDB turns an IN list into a join.
constexpr size_t kMaxTermsPerQuery = 500;
constexpr size_t kMaxQueryBytes = size_t{512} << 10;

[[noreturn]] void ThrowRetyped(const TableSchema& table, const Column& column) {
  throw Error(ErrorKind::kSchemaChanged,
              fmt::format("column {} of {} has changed its type", column.name, table.name),
              "none is needed: the table is read again");
}

// What must be done to the text that the server sends.
enum class Touchup : uint8_t { kNone, kZerofill, kBits, kFloat, kDouble };

Touchup TouchupOf(const Column& column) {
  const ColumnDetail& detail = DetailOf(column);
  if (detail.type == Type::kBit) return Touchup::kBits;
  if (detail.type == Type::kFloat) return Touchup::kFloat;
  if (detail.type == Type::kDouble) return Touchup::kDouble;
  return detail.zerofill ? Touchup::kZerofill : Touchup::kNone;
}

std::string_view TouchUp(Touchup touchup, std::string_view text, Arena& arena) {
  if (touchup == Touchup::kZerofill) {
    while (text.size() > 1 && text[0] == '0' && text[1] != '.') text.remove_prefix(1);
    return arena.Copy(text);
  }
  char* const out = arena.Reserve(kMaxScalarChars);
  if (touchup == Touchup::kBits) {
    const uint64_t bits = ByteReader(text).BigEndian(text.size());
    return arena.Take(std::to_chars(out, out + kMaxScalarChars, bits).ptr - out);
  }
  const double value = ParseNumber<double>(text).value_or(0);
  return arena.Take((touchup == Touchup::kFloat ? WriteReal(static_cast<float>(value), out)
                                                : WriteReal(value, out)) -
                    out);
}

std::string SelectList(const TableSchema& table) {
  std::vector<std::string> terms;
  for (const Column& column : table.columns) {
    const Type type = DetailOf(column).type;
    // On its own a FLOAT is printed with six digits, and FLOAT(M,D) with D decimals.
    const bool is_real = type == Type::kFloat || type == Type::kDouble;
    terms.push_back(QuoteName(column.name) + (is_real ? " * 1e0" : ""));
  }
  return Join(terms, ", ");
}

std::string KeyOrder(const TableSchema& table) {
  std::vector<std::string> terms;
  terms.reserve(table.key.size());
  for (size_t part = 0; part < table.key.size(); ++part) {
    terms.push_back(QuoteName(table.columns[table.key[part]].name) +
                    (DetailOf(table).key_descends[part] ? " DESC" : ""));
  }
  return Join(terms, ", ");
}

// An index serves a list of ENUM or SET values, but not a range of them.
std::string MembersBeyond(const Column& column, uint64_t number, bool descends) {
  constexpr size_t kMaxListedSetMembers = 12;
  const size_t members = DetailOf(column).members.size();
  const bool is_set = DetailOf(column).type == Type::kSet;
  const std::string name = QuoteName(column.name);
  if (is_set && members > kMaxListedSetMembers) {
    return fmt::format("CAST({} AS UNSIGNED) {} {}", name, descends ? '<' : '>', number);
  }
  const uint64_t count = is_set ? uint64_t{1} << members : members + 1;
  std::vector<std::string> numbers;
  for (uint64_t i = descends ? 0 : number + 1; i < (descends ? number : count); ++i) {
    numbers.push_back(std::to_string(i));
  }
  return numbers.empty() ? "FALSE" : fmt::format("{} IN ({})", name, Join(numbers, ","));
}

// A condition, or with `listed` just the value for an IN list.
std::optional<std::string> MatchTerm(const TableSchema& table, const ColumnIds& columns,
                                     const Key& key, bool listed) {
  std::vector<std::string> conditions;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = table.columns[columns[i]];
    std::optional<std::string> literal = ColumnLiteral(column, key.at(i));
    if (!literal || listed) return literal;
    conditions.push_back(fmt::format("{} = {}", ColumnOperand(column, key[i]), *literal));
  }
  return Join(conditions, " AND ");
}

// Calls `run` with as many of `terms` at a time as fit in a query.
template <typename Run>
void InChunks(std::span<const std::string> terms, const Run& run) {
  while (!terms.empty()) {
    size_t count = 0;
    for (size_t bytes = 0;
         count < std::min(terms.size(), kMaxTermsPerQuery) && bytes < kMaxQueryBytes;) {
      bytes += terms[count++].size();
    }
    run(terms.first(count));
    terms = terms.subspan(count);
  }
}

}  // namespace

bool TableReader::Scan(const TableSchema& table, const Key& after, size_t max_rows,
                       size_t max_bytes, RowSet& out) {
  constexpr size_t kFirstPageRows = 32;
  size_t& bytes_per_row = bytes_per_row_[table.name];
  for (Key last = after; max_rows > 0; last = KeyOf(out.rows.back(), table.key)) {
    const size_t used_bytes = out.arena.used_bytes();
    const size_t room = max_bytes - std::min(max_bytes, used_bytes);
    const size_t limit =
        std::min(max_rows, bytes_per_row == 0 ? kFirstPageRows : (room / bytes_per_row) + 1);
    const size_t count = ReadPage(table, last, limit, max_bytes, out);
    if (count == 0) return true;
    bytes_per_row = (out.arena.used_bytes() - used_bytes) / count;
    if (out.arena.used_bytes() > max_bytes) return false;
    if (count < limit) return true;
    max_rows -= count;
  }
  return false;
}

size_t TableReader::ReadPage(const TableSchema& table, const Key& after, size_t limit,
                             size_t max_bytes, RowSet& out) {
  const char* const hint = DetailOf(table).key_is_primary ? "FORCE INDEX (PRIMARY)" : "";
  size_t count = 0;
  for (const std::string& condition : RowsAfter(table, after)) {
    count += Select(table,
                    fmt::format("{} WHERE {} ORDER BY {} LIMIT {}", hint, condition,
                                KeyOrder(table), limit - count),
                    max_bytes, out);
    if (count == limit || (count > 0 && out.arena.used_bytes() > max_bytes)) break;
  }
  return count;
}

// Spelled out, because neither server uses an index for (a, b) > (1, 2).
std::vector<std::string> TableReader::RowsAfter(const TableSchema& table, const Key& after) {
  if (after.empty()) return {"TRUE"};
  std::vector<std::string> alternatives;
  std::string same_so_far;
  for (size_t part = 0; part < table.key.size(); ++part) {
    const Bound bound = BoundOf(table, part, after.at(part));
    alternatives.push_back(same_so_far + bound.beyond);
    same_so_far += bound.equal + " AND ";
  }
  // Given a list of members among the alternatives, MySQL may read the index from its start.
  const bool lists_members = std::ranges::any_of(
      table.key, [&](uint32_t id) { return !DetailOf(table.columns[id]).members.empty(); });
  if (lists_members) return {alternatives.rbegin(), alternatives.rend()};
  return {Join(alternatives, " OR ")};
}

TableReader::Bound TableReader::BoundOf(const TableSchema& table, size_t part,
                                        const std::string& text) {
  const Column& column = table.columns[table.key[part]];
  const std::string name = ColumnOperand(column, text);
  const bool descends = DetailOf(table).key_descends[part];
  const Type type = DetailOf(column).type;
  std::optional<std::string> literal = ColumnLiteral(column, text);
  if (!literal) ThrowRetyped(table, column);
  if (MayHaveOtherCodes(column, text)) literal = FindAsStored(table, column, text, *literal);
  if (type == Type::kEnum || type == Type::kSet) {
    std::optional<uint64_t> number = MemberNumber(column, text);
    if (!number) {
      number = ParseNumber<uint64_t>(connection_->QueryValue(
          fmt::format("SELECT CAST({0} AS UNSIGNED) FROM {1} WHERE {0} = {2} LIMIT 1", name,
                      QuoteName(DetailOf(table).name), *literal)));
    }
    if (!number) return {"FALSE", "TRUE"};  // No row has it now. Reading some twice loses none.
    return {fmt::format("{} = {}", name, *literal), MembersBeyond(column, *number, descends)};
  }
  return {fmt::format("{} = {}", name, *literal),
          fmt::format("{} {} {}", name, descends ? '<' : '>', *literal)};
}

// The wrong code sorts elsewhere, and a page that began there would skip rows or repeat them.
std::string TableReader::FindAsStored(const TableSchema& table, const Column& column,
                                      std::string_view text, const std::string& literal) {
  const std::string name = QuoteName(column.name);
  const std::string query = fmt::format(
      "SELECT CAST({0} AS BINARY) FROM {1} WHERE CAST(CONVERT({0} USING utf8mb4) AS BINARY) = {2}",
      name, QuoteName(DetailOf(table).name), BytesLiteral(text));
  // The first can use the index, and nearly always finds it.
  std::string stored =
      connection_->QueryValue(fmt::format("{} AND {} = {} LIMIT 1", query, name, literal));
  if (stored.empty()) stored = connection_->QueryValue(query + " LIMIT 1");
  return stored.empty() ? literal : StoredTextLiteral(column, stored);
}

void TableReader::Lookup(const TableSchema& table, const ColumnIds& columns,
                         std::span<const Key> keys, RowSet& out, std::string_view locking) {
  const Column& first = table.columns[columns.at(0)];
  const bool listed = columns.size() == 1 && DetailOf(first).real_limit == 0;
  std::vector<std::string> terms;
  for (const Key& key : keys) {
    if (std::optional<std::string> term = MatchTerm(table, columns, key, listed)) {
      terms.push_back(std::move(*term));
    }
  }
  InChunks(terms, [&](std::span<const std::string> some) {
    const std::string condition =
        listed ? fmt::format("{} IN ({})", QuoteName(first.name), Join(some, ","))
               : Join(some, " OR ");
    // A scan, which a small table invites, would wait for the locks of other rows.
    const bool forced = !locking.empty() && DetailOf(table).key_is_primary && columns == table.key;
    Select(table,
           fmt::format("{}WHERE {}{}", forced ? "FORCE INDEX (PRIMARY) " : "", condition, locking),
           SIZE_MAX, out);
  });
}

size_t TableReader::Select(const TableSchema& table, std::string_view clauses, size_t max_bytes,
                           RowSet& out) {
  Result result = connection_->Stream(fmt::format("SELECT {} FROM {} {}", SelectList(table),
                                                  QuoteName(DetailOf(table).name), clauses));
  std::vector<Touchup> touchups;
  for (const Column& column : table.columns) {
    const bool is_number = column.kind == ValueKind::kInteger || column.kind == ValueKind::kNumber;
    if (is_number && !result.IsNumeric(touchups.size())) ThrowRetyped(table, column);
    touchups.push_back(TouchupOf(column));
  }
  size_t count = 0;
  while ((count == 0 || out.arena.used_bytes() <= max_bytes) && result.Next()) {
    Cell* const row = out.arena.Make<Cell>(touchups.size());
    for (size_t i = 0; i < touchups.size(); ++i) {
      row[i] = result[i];
      if (row[i].is_null()) continue;
      row[i] = Cell(touchups[i] == Touchup::kNone ? out.arena.Copy(row[i].text())
                                                  : TouchUp(touchups[i], row[i].text(), out.arena));
    }
    out.rows.push_back(row);
    ++count;
  }
  return count;
}

std::vector<std::string> TableReader::CollationKeys(const Column& column,
                                                    std::span<const std::string_view> values) {
  const auto literal = [&](std::string_view text) { return ColumnLiteral(column, text).value(); };
  const TextRow space =
      connection_
          ->Query(fmt::format("SELECT {0} = {1}, WEIGHT_STRING({1})", literal(""), literal(" ")))
          .at(0);
  const bool pads = space.at(0) == "1";
  const std::string& space_weight = space.at(1);

  std::vector<std::string> terms;
  for (std::string_view value : values) {
    while (pads && value.ends_with(' ')) value.remove_suffix(1);
    terms.push_back(fmt::format("WEIGHT_STRING({}) AS w", literal(value)));
  }
  std::vector<std::string> keys;
  InChunks(terms, [&](std::span<const std::string> some) {
    std::vector<TextRow> rows = connection_->Query("SELECT " + Join(some, ", "));
    for (std::string& weight : rows.at(0)) {
      // Other characters, such as a no-break space, can weigh the same as a space.
      while (pads && !space_weight.empty() && weight.ends_with(space_weight)) {
        weight.resize(weight.size() - space_weight.size());
      }
      keys.push_back(std::move(weight));
    }
  });
  return keys;
}

}  // namespace freshet::mysql
