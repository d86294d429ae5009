#include "sources/mysql/table_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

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

Error BadKeyRange(const std::string& table, const Column& column) {
  return {ErrorKind::kRejected,
          fmt::format("a bound of the key range does not fit column {} of {}", column.name, table),
          fmt::format("write it as SELECT prints a value of the type {}", column.sql_type)};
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
  if (touchup == Touchup::kZerofill) return arena.Copy(WithoutZerofill(text));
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

bool IsListed(const TableSchema& table, const ColumnIds& columns) {
  return columns.size() == 1 && DetailOf(table.columns[columns[0]]).real_limit == 0;
}

std::vector<std::string> MatchTerms(const TableSchema& table, const ColumnIds& columns,
                                    std::span<const Key> keys) {
  std::vector<std::string> terms;
  for (const Key& key : keys) {
    if (std::optional<std::string> term =
            MatchTerm(table, columns, key, IsListed(table, columns))) {
      terms.push_back(std::move(*term));
    }
  }
  return terms;
}

std::string AnyOf(const TableSchema& table, const ColumnIds& columns,
                  std::span<const std::string> terms) {
  if (terms.empty()) return "FALSE";
  if (!IsListed(table, columns)) return "(" + Join(terms, " OR ") + ")";
  return fmt::format("{} IN ({})", QuoteName(table.columns[columns[0]].name), Join(terms, ","));
}

// The index that starts with the most of `columns`; of equals, the one with the fewest others.
// Empty if none does better than the table's key.
std::string IndexFor(const TableSchema& table, const ColumnIds& columns) {
  const auto wanted = [&](uint32_t id) { return std::ranges::count(columns, id) > 0; };
  const auto named = [&](const std::string& name) {
    return wanted(table.FindColumn(name).value_or(UINT32_MAX));
  };
  std::pair<ptrdiff_t, ptrdiff_t> best_rank{
      std::ranges::find_if_not(table.key, wanted) - table.key.begin(), 0};
  std::string best;
  for (const auto& [name, parts] : DetailOf(table).indexes) {
    const std::pair rank{std::ranges::find_if_not(parts, named) - parts.begin(),
                         -std::ssize(parts)};
    if (rank <= best_rank) continue;
    best_rank = rank;
    best = name;
  }
  return best;
}

// InnoDB orders the rows of one value of an index by their primary key.
bool MustSort(const TableSchema& table, const RowFilter& filter, const std::string& index) {
  return !index.empty() && (filter.keys.size() > 1 || !DetailOf(table).key_is_primary ||
                            DetailOf(table).indexes.at(index).size() > filter.columns.size());
}

// A FROM clause that sorts and limits only keys, and then joins their rows: `page` follows the
// table's name in the query for those keys.
std::string ThroughKeys(const TableSchema& table, const std::string& page) {
  std::vector<std::string> keys;
  std::vector<std::string> matches;
  std::vector<std::string> order;
  for (size_t part = 0; part < table.key.size(); ++part) {
    const std::string name = QuoteName(table.columns[table.key[part]].name);
    const std::string alias = fmt::format("`freshet:{}`", part);
    keys.push_back(fmt::format("{} AS {}", name, alias));
    matches.push_back(fmt::format("{} = {}", name, alias));
    order.push_back(alias + (DetailOf(table).key_descends[part] ? " DESC" : ""));
  }
  return fmt::format(
      "(SELECT {0} FROM {1} {2}) `freshet:keys` STRAIGHT_JOIN {1} ON {3} ORDER BY {4}",
      Join(keys, ", "), QuoteName(DetailOf(table).name), page, Join(matches, " AND "),
      Join(order, ", "));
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

bool TableReader::Scan(const TableSchema& table, const RowFilter& filter, const Key& after,
                       size_t max_rows, size_t max_bytes, RowSet& out) {
  constexpr size_t kFirstPageRows = 32;
  Narrowing narrowing = NarrowingOf(table, filter);
  Paging& paging = paging_[table.name];
  if (after.empty()) {
    paging.Forget();
  } else if (narrowing.sorts && paging.Walks(narrowing.condition, max_rows,
                                             [&] { return Measure(table, narrowing); })) {
    narrowing.index.clear();
    narrowing.sorts = false;
  }
  size_t& bytes_per_row = bytes_per_row_[table.name];
  for (Key last = after; max_rows > 0; last = KeyOf(out.rows.back(), table.key)) {
    const size_t used_bytes = out.arena.used_bytes();
    const size_t room = max_bytes - std::min(max_bytes, used_bytes);
    const size_t limit =
        std::min(max_rows, bytes_per_row == 0 ? kFirstPageRows : (room / bytes_per_row) + 1);
    const std::optional<Narrowing> fenced = Fenced(table, narrowing, last, limit);
    size_t count = fenced ? ReadPage(table, *fenced, last, limit, max_bytes, out) : 0;
    const bool open_ended = count == 0;
    if (open_ended) count = ReadPage(table, narrowing, last, limit, max_bytes, out);
    if (count == 0) return true;
    bytes_per_row = (out.arena.used_bytes() - used_bytes) / count;
    if (out.arena.used_bytes() > max_bytes) return false;
    if (count < limit && open_ended) return true;
    max_rows -= count;
  }
  return false;
}

TableReader::Narrowing TableReader::NarrowingOf(const TableSchema& table, const RowFilter& filter) {
  Narrowing narrowing{.condition = Within(table, filter.lowest, false) + " AND " +
                                   Within(table, filter.highest, true)};
  if (filter.columns.empty()) return narrowing;
  std::string matches =
      AnyOf(table, filter.columns, MatchTerms(table, filter.columns, filter.keys));
  for (const Key& key : filter.keys) {
    if (const auto twins = TwinsOf(table, filter.columns, key)) matches += " OR " + *twins;
  }
  narrowing.condition += " AND (" + matches + ")";
  narrowing.index = IndexFor(table, filter.columns);
  narrowing.sorts = MustSort(table, filter, narrowing.index);
  return narrowing;
}

Paging::Sizes TableReader::Measure(const TableSchema& table, const Narrowing& narrowing) {
  const TableName& name = DetailOf(table).name;
  const TextRow sizes =
      connection_
          ->Query(fmt::format(
              "SELECT COUNT(*), (SELECT MAX(TABLE_ROWS) FROM information_schema.TABLES WHERE "
              "TABLE_SCHEMA = {} AND TABLE_NAME = {}) FROM {} FORCE INDEX ({}) WHERE {}",
              TextLiteral(name.database), TextLiteral(name.table), QuoteName(name),
              QuoteName(narrowing.index), narrowing.condition))
          .at(0);
  return {ParseNumber<double>(sizes.at(0)).value_or(0),
          ParseNumber<double>(sizes.at(1)).value_or(0)};
}

// An index of prefixes cannot order rows, but it gives them nearly in order. Any row that it gives
// will do as a fence: a bad one only makes the page short or slow.
std::optional<TableReader::Narrowing> TableReader::Fenced(const TableSchema& table,
                                                          const Narrowing& narrowing,
                                                          const Key& after, size_t limit) {
  const TableDetail& detail = DetailOf(table);
  if (detail.prefix_index.empty() || !narrowing.index.empty()) return std::nullopt;
  std::vector<bool> keep(table.columns.size());
  for (const uint32_t id : table.key) keep[id] = true;
  const TableSchema keys = table.Narrow(keep);
  const std::string from =
      fmt::format("{} FORCE INDEX ({}) WHERE ({}) AND {} LIMIT {}, 1", QuoteName(detail.name),
                  QuoteName(detail.prefix_index), Join(RowsAfter(table, after), " OR "),
                  narrowing.condition, limit - 1);
  RowSet fence;
  if (Select(keys, from, SIZE_MAX, fence) == 0) return std::nullopt;
  return Narrowing{.condition = narrowing.condition + " AND " +
                                Within(table, KeyOf(fence.rows[0], keys.key), true, true)};
}

std::optional<std::string> TableReader::TwinsOf(const TableSchema& table, const ColumnIds& columns,
                                                const Key& key) {
  std::vector<std::optional<std::string>> printing;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (auto condition = twins_.Printing(table.columns[columns[i]], key.at(i))) {
      printing.resize(columns.size());
      printing[i] = std::move(condition);
    }
  }
  if (printing.empty()) return std::nullopt;
  const std::optional<std::string> equal = MatchTerm(table, columns, key, false);
  if (!equal) return std::nullopt;
  std::string condition = fmt::format("NOT ({})", *equal);
  for (size_t i = 0; i < columns.size(); ++i) {
    condition += " AND " + printing[i].value_or(*MatchTerm(table, {columns[i]}, {key[i]}, false));
  }
  return condition;
}

std::string TableReader::Within(const TableSchema& table, const Key& limit, bool upper,
                                bool as_ordered) {
  std::string condition = "TRUE";
  for (size_t part = std::min(limit.size(), table.key.size()); part-- > 0;) {
    const Column& column = table.columns[table.key[part]];
    if (!ColumnLiteral(column, limit[part])) throw BadKeyRange(table.name, column);
    const bool reversed = as_ordered && DetailOf(table).key_descends[part];
    const Bound bound = BoundOf(table, part, limit[part], upper != reversed);
    condition = fmt::format("({} OR {} AND {})", bound.beyond, bound.equal, condition);
  }
  return condition;
}

// Left to choose, the server takes ORDER BY ... LIMIT as a reason to walk the key, however rare the
// rows that are wanted.
size_t TableReader::ReadPage(const TableSchema& table, const Narrowing& narrowing, const Key& after,
                             size_t limit, size_t max_bytes, RowSet& out) {
  std::string hint = DetailOf(table).key_is_primary ? "FORCE INDEX (PRIMARY)" : "";
  if (!narrowing.index.empty()) hint = fmt::format("FORCE INDEX ({})", QuoteName(narrowing.index));
  size_t count = 0;
  for (const std::string& condition : RowsAfter(table, after)) {
    const std::string page =
        fmt::format("{} WHERE ({}) AND {} ORDER BY {} LIMIT {}", hint, condition,
                    narrowing.condition, KeyOrder(table), limit - count);
    count += Select(
        table, narrowing.sorts ? ThroughKeys(table, page) : QuoteName(DetailOf(table).name) + page,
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
    const Bound bound = BoundOf(table, part, after.at(part), DetailOf(table).key_descends[part]);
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
                                        const std::string& text, bool descends) {
  const Column& column = table.columns[table.key[part]];
  const std::string name = ColumnOperand(column, text);
  const Type type = DetailOf(column).type;
  std::optional<std::string> literal = ColumnLiteral(column, text);
  if (!literal) ThrowRetyped(table, column);
  if (const auto printing = twins_.Printing(column, text)) {
    literal = FindAsStored(table, column, *printing, *literal);
  }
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
                                      const std::string& printing, const std::string& literal) {
  const std::string name = QuoteName(column.name);
  const std::string query = fmt::format("SELECT CAST({} AS BINARY) FROM {} WHERE {}", name,
                                        QuoteName(DetailOf(table).name), printing);
  // The first can use the index, and nearly always finds it.
  std::string stored =
      connection_->QueryValue(fmt::format("{} AND {} = {} LIMIT 1", query, name, literal));
  if (stored.empty()) stored = connection_->QueryValue(query + " LIMIT 1");
  return stored.empty() ? literal : StoredTextLiteral(column, stored);
}

void TableReader::Lookup(const TableSchema& table, const ColumnIds& columns,
                         std::span<const Key> keys, RowSet& out, std::string_view locking) {
  const size_t first = out.rows.size();
  InChunks(MatchTerms(table, columns, keys), [&](std::span<const std::string> some) {
    // A scan, which a small table invites, would wait for the locks of other rows.
    const bool forced = !locking.empty() && DetailOf(table).key_is_primary && columns == table.key;
    Select(
        table,
        fmt::format("{} {}WHERE {}{}", QuoteName(DetailOf(table).name),
                    forced ? "FORCE INDEX (PRIMARY) " : "", AnyOf(table, columns, some), locking),
        SIZE_MAX, out);
  });
  if (!locking.empty()) return;  // A write could not name such a row.

  // These may scan, so a key that names one row and has found it is spared.
  const bool unique = columns == table.key || std::ranges::count(table.unique_indexes, columns) > 0;
  std::set<std::string> twins;
  for (const Key& key : keys) {
    std::optional<std::string> condition = TwinsOf(table, columns, key);
    const auto has_key = [&](Row row) { return KeyOf(row, columns) == key; };
    if (!condition || (unique && std::ranges::any_of(std::span(out.rows).subspan(first), has_key)))
      continue;
    twins.insert(std::move(*condition));
  }
  InChunks(std::vector(twins.begin(), twins.end()), [&](std::span<const std::string> some) {
    Select(table, fmt::format("{} WHERE {}", QuoteName(DetailOf(table).name), Join(some, " OR ")),
           SIZE_MAX, out);
  });
}

size_t TableReader::Select(const TableSchema& table, std::string_view from, size_t max_bytes,
                           RowSet& out) {
  Result result = connection_->Stream(fmt::format("SELECT {} FROM {}", SelectList(table), from));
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
