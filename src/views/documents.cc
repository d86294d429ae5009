#include "views/documents.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace freshet {
namespace {

constexpr size_t kKeysPerMatch = 1024;
constexpr size_t kRowsPerPage = 20'000;

// NOLINTBEGIN(misc-no-recursion): as deep as embeds nest

// One embed of some rows.
class Matcher {
 public:
  Matcher(Database& database, const View& embed) : database_(database), embed_(embed) {}

  // The JSON of the embed for each of `outer`, in `arena`.
  std::vector<std::string_view> Render(std::span<const Row> outer, Arena& arena) {
    std::vector<Key> values;  // The distinct ones of `outer`, and then those of the rows read.
    const std::vector<size_t> numbers = NumberValues(outer, values);
    const size_t distinct = values.size();
    Read(values);
    std::erase_if(read_.rows, [this](Row row) { return !embed_.Holds(row); });
    AddEmbeds(database_, embed_, read_.rows, read_.arena);
    for (const Row row : read_.rows) values.push_back(KeyOf(row, embed_.key_columns));
    Equate(values);

    std::unordered_map<std::string, std::string> lists;
    for (size_t i = 0; i < read_.rows.size(); ++i) {
      std::string& list = lists[Pack(values[distinct + i])];
      if (!list.empty() && !embed_.many) continue;
      if (embed_.many) list.push_back(list.empty() ? '[' : ',');
      embed_.AppendJson(read_.rows[i], list);
    }
    std::unordered_map<std::string_view, std::string_view> texts;
    for (auto& [value, list] : lists) texts[value] = arena.Copy(embed_.many ? list += ']' : list);

    const std::string_view nothing = embed_.many ? "[]" : "null";
    std::vector<std::string_view> by_number(distinct, nothing);
    for (size_t i = 0; i < distinct; ++i) {
      if (const auto found = texts.find(Pack(values[i])); found != texts.end()) {
        by_number[i] = found->second;
      }
    }
    std::vector<std::string_view> rendered;
    rendered.reserve(outer.size());
    for (const size_t number : numbers) {
      rendered.push_back(number == kNoValue ? nothing : by_number[number]);
    }
    return rendered;
  }

 private:
  static constexpr size_t kNoValue = SIZE_MAX;

  // Collects the distinct values that `outer` is matched by, and says which each row has.
  std::vector<size_t> NumberValues(std::span<const Row> outer, std::vector<Key>& values) const {
    std::unordered_map<std::string, size_t> known;
    std::vector<size_t> numbers(outer.size(), kNoValue);
    std::string packed;
    for (size_t i = 0; i < outer.size(); ++i) {
      if (!HasValues(outer[i], embed_.outer_columns)) continue;
      packed.clear();
      AppendPacked(outer[i], embed_.outer_columns, packed);
      const auto [entry, added] = known.try_emplace(packed, values.size());
      if (added) values.push_back(KeyOf(outer[i], embed_.outer_columns));
      numbers[i] = entry->second;
    }
    return numbers;
  }

  void Read(const std::vector<Key>& keys) {
    // Of keys that the database finds equal only one is asked for, or its rows could come twice.
    std::vector<Key> classes = keys;
    Equate(classes);
    std::unordered_set<std::string> seen;
    std::vector<Key> distinct;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (seen.insert(Pack(classes[i])).second) distinct.push_back(keys[i]);
    }
    for (size_t start = 0; start < distinct.size(); start += kKeysPerMatch) {
      ReadSome(
          std::span(distinct).subspan(start, std::min(kKeysPerMatch, distinct.size() - start)));
    }
  }

  void ReadSome(std::span<const Key> keys) {
    const TableSchema& table = *embed_.schema;
    if (!embed_.many) {
      database_.Lookup(table, embed_.key_columns, keys, read_);
      return;
    }
    const RowFilter filter{.columns = embed_.key_columns, .keys = keys};
    for (Key after;
         !database_.ScanWhere(table, filter, after, kRowsPerPage, kMostEmbeddedBytes, read_);
         after = KeyOf(read_.rows.back(), table.key)) {
      if (read_.arena.used_bytes() < kMostEmbeddedBytes) continue;
      throw Error(ErrorKind::kConfig,
                  fmt::format("the rows of `{}` in the embed `{}` come to more than 512 MB",
                              table.name, embed_.field),
                  "narrow it with `columns` or `where`, or make those rows a set of their own");
    }
  }

  // Rewrites values so that they have the same bytes exactly when the database finds them equal.
  void Equate(std::vector<Key>& values) const {
    for (size_t i = 0; i < embed_.key_columns.size() && !values.empty(); ++i) {
      const Column& column = embed_.schema->columns[embed_.key_columns[i]];
      if (column.kind == ValueKind::kInteger || column.kind == ValueKind::kNumber) {
        for (Key& key : values) key[i].resize(WithoutTrailingZeros(key[i]).size());
      } else if (!column.collation.empty()) {
        std::vector<std::string_view> texts;
        texts.reserve(values.size());
        for (const Key& key : values) texts.emplace_back(key[i]);
        std::vector<std::string> collated = database_.CollationKeys(column, texts);
        for (size_t row = 0; row < values.size(); ++row) values[row][i] = std::move(collated[row]);
      }
    }
  }

  Database& database_;
  const View& embed_;
  RowSet read_;
};

}  // namespace

void AddEmbeds(Database& database, const View& view, std::span<Row> rows, Arena& arena) {
  if (view.embeds.empty() || rows.empty()) return;
  const size_t width = view.schema->columns.size();
  const size_t wider = width + view.embeds.size();
  Cell* const cells = arena.Make<Cell>(rows.size() * wider);
  for (size_t number = 0; number < view.embeds.size(); ++number) {
    const auto texts = Matcher(database, view.embeds[number]).Render(rows, arena);
    for (size_t i = 0; i < rows.size(); ++i) cells[(i * wider) + width + number] = Cell(texts[i]);
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    std::copy_n(rows[i], width, cells + (i * wider));
    rows[i] = cells + (i * wider);
  }
}

// NOLINTEND(misc-no-recursion)

void LookupView(Database& database, const View& view, std::span<const Key> keys, RowSet& out) {
  database.Lookup(*view.schema, view.key_columns, keys, out);
  std::erase_if(out.rows, [&](Row row) { return !view.Holds(row); });
  AddEmbeds(database, view, out.rows, out.arena);
}

}  // namespace freshet
