#include "gateway/writes/row_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

namespace freshet::gateway {
namespace {

constexpr size_t kBulkyBytes = 2048;

bool Has(std::span<const uint32_t> columns, uint32_t id) {
  return std::ranges::find(columns, id) != columns.end();
}

// Whether a key has one spelling only, so that the row that the database finds is the key's.
bool HasExactKey(const Scope& scope) {
  return std::ranges::all_of(scope.key_columns, [&](uint32_t id) {
    return scope.schema->columns[id].kind == ValueKind::kInteger;
  });
}

ColumnIds MarkedIds(const std::vector<bool>& marks) {
  ColumnIds ids;
  for (uint32_t id = 0; id < marks.size(); ++id) {
    if (marks[id]) ids.push_back(id);
  }
  return ids;
}

// A blind write needs to know at most which of its columns were NULL, and an update can tell that.
void MarkNeeds(const RowWrite& write, std::span<const uint32_t> bulky, std::vector<bool>& wanted) {
  if (write.reads_row) wanted.assign(wanted.size(), true);
  for (const Filter& filter : write.scope->filters) wanted[filter.column] = true;
  if (!write.reads_columns && IsBlind(write.verb)) return;
  for (const uint32_t id : write.columns) {
    if (!IsBlind(write.verb) || !Has(bulky, id)) wanted[id] = true;
  }
}

// Rows from many clients arrive shuffled, and an index takes them faster in its own order.
template <typename Rows, typename RowOf>
void SortByKey(const TableSchema& table, Rows& rows, const RowOf& row_of) {
  const uint32_t id = table.key[0];
  if (table.columns[id].kind != ValueKind::kInteger) return;
  std::ranges::stable_sort(rows, {}, [&](const auto& row) {
    const std::string_view digits = row_of(row)[id].text();
    return std::pair(digits.size(), digits);
  });
}

std::vector<bool> KeyMarks(const Scope& scope) {
  std::vector<bool> marks(scope.schema->columns.size());
  for (const uint32_t id : scope.schema->key) marks[id] = true;
  for (const uint32_t id : scope.key_columns) marks[id] = true;
  return marks;
}

}  // namespace

void RowStore::Apply(Writer& writer, std::span<RowWrite* const> writes, Pace pace) {
  writer_ = &writer;
  writes_ = writes;
  pace_ = pace;
  rows_.Clear();
  links_.assign(writes.size(), kEnd);
  for (size_t begin = 0; begin < writes.size();) {
    begin = Gather(begin, pace == Pace::kOneByOne ? begin + 1 : writes.size());
    while (std::ranges::any_of(groups_, &Group::unfinished)) {
      for (Group& group : groups_) {
        if (group.unfinished > 0) RunRound(group);
      }
    }
  }
}

// Takes writes for as long as those to different rows may change places. That ends where one row
// could go by two names, and where a delete could cascade into another table.
size_t RowStore::Gather(size_t begin, size_t end) {
  groups_.clear();
  bool deletes = false;
  for (auto at = static_cast<uint32_t>(begin); at < end; ++at) {
    const RowWrite& write = *writes_[at];
    const Scope& scope = *write.scope;
    auto group = std::ranges::find_if(groups_, [&](const Group& other) {
      return other.scope == &scope || other.scope->schema->name == scope.schema->name;
    });
    const bool known = group != groups_.end();
    if (known && group->scope != &scope &&
        (group->scope->schema != scope.schema || group->scope->key_columns != scope.key_columns)) {
      return at;
    }
    deletes |= write.verb == Verb::kDelete;
    if (deletes && groups_.size() > (known ? 1 : 0)) return at;
    if (!known) group = groups_.insert(group, Group{.scope = &scope});

    const auto [place, is_new] = group->by_row_id.try_emplace(write.row_id, group->chains.size());
    if (is_new) {
      group->chains.push_back({at, at});
      ++group->unfinished;
    } else {
      links_[std::exchange(group->chains[place->second].last, at)] = at;
    }
  }
  return end;
}

void RowStore::RunRound(Group& group) {
  const TableSchema& table = *group.scope->schema;
  deletes_.clear();
  updates_.clear();
  inserts_.clear();
  inserted_.clear();
  const Guess guess = GuessFor(group);
  std::vector<Row> keys;
  for (Chain& chain : group.chains) {
    if (chain.next == kEnd) continue;
    keys.push_back(writes_[chain.next]->row);
    chain.stored =
        guess == Guess::kAllExist ? NewRow(*group.scope, keys.back(), rows_.arena) : nullptr;
  }
  if (guess == Guess::kNone) LockRows(group, keys);
  for (Chain& chain : group.chains) {
    if (chain.next == kEnd) continue;
    Advance(chain);
    if (chain.next == kEnd) --group.unfinished;
  }
  Write(table, guess);
  VerifyInserts(group);
  // So that a round costs no more than the rows that are left, however hot one of them is.
  std::erase_if(group.chains, [](const Chain& chain) { return chain.next == kEnd; });
  group.by_row_id.clear();
  for (uint32_t i = 0; const Chain& chain : group.chains) {
    group.by_row_id[writes_[chain.next]->row_id] = i++;
  }
}

// Reading the rows first is saved where the write itself shows a wrong guess: an UPDATE by how many
// rows it finds, and an INSERT by failing.
RowStore::Guess RowStore::GuessFor(const Group& group) const {
  const Scope& scope = *group.scope;
  const auto last = guesses_.find(scope.schema->name);
  if (pace_ == Pace::kOneByOne || last == guesses_.end() || last->second == Guess::kNone ||
      !HasExactKey(scope) || !std::ranges::is_permutation(scope.key_columns, scope.schema->key) ||
      !writer_->RefusesDuplicates(*scope.schema)) {
    return Guess::kNone;
  }
  const auto is_key = [&](uint32_t id) { return Has(scope.key_columns, id); };
  for (const Chain& chain : group.chains) {
    for (uint32_t at = chain.next; at != kEnd; at = pace_ == Pace::kMerged ? links_[at] : kEnd) {
      const RowWrite& write = *writes_[at];
      const bool only_updates =
          IsBlind(write.verb) && !write.reads_row && !std::ranges::all_of(write.columns, is_key);
      const bool fits = last->second == Guess::kAllNew ? write.verb == Verb::kSet : only_updates;
      if (!fits || !write.scope->filters.empty()) return Guess::kNone;
    }
  }
  return last->second;
}

void RowStore::LockRows(Group& group, std::span<const Row> keys) {
  const Scope& scope = *group.scope;
  std::vector<bool> wanted = KeyMarks(scope);
  ColumnIds& bulky = bulky_[scope.schema->name];
  for (const Chain& chain : group.chains) {
    for (uint32_t at = chain.next; at != kEnd; at = pace_ == Pace::kMerged ? links_[at] : kEnd) {
      MarkNeeds(*writes_[at], bulky, wanted);
    }
  }
  rows_.rows.clear();
  const ColumnIds columns = MarkedIds(wanted);
  writer_->Lock(*scope.schema, scope.key_columns, keys, columns, rows_);
  std::string row_id;
  for (const Row row : rows_.rows) {
    for (const uint32_t id : columns) {
      if (row[id].text().size() > kBulkyBytes && !Has(bulky, id)) bulky.push_back(id);
    }
    row_id.clear();
    AppendPacked(row, scope.key_columns, row_id);
    const auto found = group.by_row_id.find(row_id);
    if (found == group.by_row_id.end()) continue;
    const Row twin = std::exchange(group.chains[found->second].stored, row);
    if (twin != nullptr && Pack(twin, scope.schema->key) != Pack(row, scope.schema->key)) {
      throw Error(ErrorKind::kRejected, "several rows have this key", "give it a unique index");
    }
  }
  // One new row says too little: a wrong guess of that kind leaves an error in the server's log.
  constexpr size_t kFewestNewRows = 8;
  const size_t absent = std::ranges::count(group.chains, nullptr, &Chain::stored);
  Guess& guess = guesses_[scope.schema->name];
  guess = absent == 0 ? Guess::kAllExist : Guess::kNone;
  if (absent == group.chains.size() && absent >= kFewestNewRows) guess = Guess::kAllNew;
}

// Evaluates the chain's writes that go into this round.
void RowStore::Advance(Chain& chain) {
  Row image = chain.stored;
  Cell* changes = nullptr;
  const RowWrite* last = nullptr;
  while (chain.next != kEnd) {
    RowWrite& write = *writes_[std::exchange(chain.next, links_[chain.next])];
    const Scope& scope = *write.scope;
    const bool hidden = image != nullptr && !scope.Passes(image);
    Evaluate(write, hidden ? nullptr : image, rows_.arena);
    if (!write.applied) continue;
    if (hidden) {
      throw Error(ErrorKind::kRejected, "the key's row is outside its entry's `where`",
                  "change that row with SQL, or through an entry without the filter");
    }
    last = &write;
    if (write.verb == Verb::kDelete && chain.stored != nullptr) {
      deletes_.push_back(chain.stored);
      return;
    }
    if (write.verb == Verb::kDelete) {
      changes = nullptr;
    } else if (changes == nullptr) {
      changes = image == nullptr ? NewRow(scope, write.row, rows_.arena)
                                 : rows_.arena.Make<Cell>(scope.schema->columns.size());
    }
    for (const uint32_t id : write.columns) changes[id] = write.Result(id);
    // Only the database knows a new row's defaults, on which a filter may turn.
    const bool unsure = chain.stored == nullptr && !scope.filters.empty();
    if (pace_ != Pace::kMerged || chain.next == kEnd || unsure) break;
    image = RowAfter(write, rows_.arena);
  }
  if (changes != nullptr) Record(*last, chain.stored, changes);
}

void RowStore::Record(const RowWrite& last, Row stored, Cell* changes) {
  const TableSchema& table = *last.scope->schema;
  changed_.clear();
  for (uint32_t id = 0; id < table.columns.size(); ++id) {
    if (changes[id].is_hole()) continue;
    const bool restates_key = stored != nullptr && changes[id] == stored[id] &&
                              (Has(table.key, id) || Has(last.scope->key_columns, id));
    if (!restates_key) changed_.push_back(id);
  }
  if (stored == nullptr) {
    inserts_[changed_].push_back(changes);
    if (!last.scope->filters.empty() || !HasExactKey(*last.scope)) inserted_.push_back(&last);
  } else if (!changed_.empty()) {
    const auto unknown = [&](uint32_t id) {
      return table.columns[id].nullable && stored[id].is_hole();
    };
    // `stored` is in this object's arena, and is what the write has as `before`.
    const bool asks = last.reads_columns && std::ranges::any_of(changed_, unknown);
    updates_[changed_].push_back({stored, changes, asks ? const_cast<Cell*>(stored) : nullptr});
  }
}

// Deletes go first: if one cascades to a row that is also updated, the update notices.
void RowStore::Write(const TableSchema& table, Guess guess) {
  if (pace_ == Pace::kMerged) {
    for (auto& [columns, rows] : updates_) SortByKey(table, rows, std::mem_fn(&RowUpdate::key));
    for (auto& [columns, rows] : inserts_) SortByKey(table, rows, std::identity());
  }
  if (!deletes_.empty()) writer_->Delete(table, deletes_);
  for (const auto& [columns, rows] : updates_) {
    if (writer_->Update(table, columns, rows) >= rows.size()) continue;
    guesses_.erase(table.name);
    if (guess != Guess::kNone) throw Misjudged();
    throw WriteRefused("a trigger or a policy skipped the update");
  }
  try {
    for (const auto& [columns, rows] : inserts_) writer_->Insert(table, columns, rows);
  } catch (const Error& error) {
    guesses_.erase(table.name);
    if (guess != Guess::kNone && error.kind() == ErrorKind::kRejected) throw Misjudged();
    throw;
  }
}

// The database may have stored the key in another spelling, or given the row a default that the
// filters leave out. The key that was written would then not have the row.
void RowStore::VerifyInserts(const Group& group) {
  if (inserted_.empty()) return;
  const Scope& scope = *group.scope;
  std::vector<bool> wanted = KeyMarks(scope);
  std::vector<Row> keys;
  for (const RowWrite* write : inserted_) {
    keys.push_back(write->row);
    for (const Filter& filter : write->scope->filters) wanted[filter.column] = true;
  }
  rows_.rows.clear();
  writer_->Lock(*scope.schema, scope.key_columns, keys, MarkedIds(wanted), rows_);
  TextMap<Row> found;
  for (const Row row : rows_.rows) found[Pack(row, scope.key_columns)] = row;
  for (const RowWrite* write : inserted_) {
    const auto row = found.find(write->row_id);
    if (row == found.end()) {
      throw Error(ErrorKind::kRejected, "the new row would have another key than this one",
                  "spell the key's values as SELECT prints them");
    }
    if (!write->scope->Passes(row->second)) {
      throw Error(ErrorKind::kRejected, "the new row would be outside its entry's `where`",
                  "set the filter's columns to values that it accepts");
    }
  }
}

}  // namespace freshet::gateway
