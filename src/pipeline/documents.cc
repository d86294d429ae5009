#include "pipeline/documents.h"

#include <algorithm>
#include <utility>

#include "views/documents.h"

namespace freshet {
namespace {

constexpr size_t kDocumentKeysPerQuery = 1024;
constexpr size_t kFirstSliceRows = 8;
constexpr size_t kMostRememberedWrites = 50'000;
constexpr size_t kBytesPerCommit = size_t{1} << 20;
constexpr size_t kBytesPerDocumentWrite = 256;

template <typename Use>
void InChunks(std::span<const Key> keys, const Use& use) {  // NOLINT(misc-no-recursion)
  for (size_t start = 0; start < keys.size(); start += kDocumentKeysPerQuery) {
    use(keys.subspan(start, std::min(kDocumentKeysPerQuery, keys.size() - start)));
  }
}

}  // namespace

Documents::Documents(Context& context, Ledger& ledger, std::function<void()> commit)
    : context_(context),
      ledger_(ledger),
      commit_(std::move(commit)),
      parts_of_(context.plan.tables.size()) {
  for (const View& view : context.plan.views) {
    if (view.is_document()) AddPart(view, nullptr, 0);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as embeds nest
void Documents::AddPart(const View& view, const Part* outer, int depth) {
  Part& part = parts_.emplace_back(Part{&view, outer, outer == nullptr ? &view : outer->document});
  parts_of_[view.table].push_back(&part);
  depth_ = std::max(depth_, depth);
  for (const View& embed : view.embeds) AddPart(embed, &part, depth + 1);
}

void Documents::Note(const Change& change) {
  for (Part* part : parts_of_[change.table]) {
    if (!KeepsColumns(change, part->view->inputs)) Note(*part, change);
  }
}

void Documents::Note(Part& part, const Change& change) {
  const ColumnIds& columns = part.view->key_columns;
  for (const Row image : {change.before, change.after}) {
    if (image == nullptr) continue;
    Key values;
    bool null = false;
    for (const uint32_t id : columns) {
      const Cell cell = image[id].is_unchanged() ? change.before[id] : image[id];
      if (cell.is_hole()) {
        ledger_.Rebuild(*part.document);
        return;
      }
      null |= cell.is_null();
      values.emplace_back(cell.text());
    }
    if (null) continue;
    if (part.changed.empty()) changed_.push_back(&part);
    part.changed.insert(std::move(values));
  }
}

void Documents::Refresh() {
  if (changed_.empty()) return;
  // Documents that have changed themselves come first, so that the rest need not write them again.
  std::ranges::stable_partition(changed_, [](const Part* part) { return part->outer == nullptr; });
  for (Part* part : changed_) {
    const std::vector<Key> keys(part->changed.begin(), part->changed.end());
    part->changed.clear();
    InChunks(keys, [&](std::span<const Key> some) {
      part->outer == nullptr ? RefreshKeys(*part->view, some) : Climb(*part, some);
    });
  }
  if (changed_.back()->outer != nullptr) after_climb_ = context_.database.EndOfLog();
  changed_.clear();
  written_.clear();
}

void Documents::RefreshKeys(const View& document, std::span<const Key> keys) {
  RowSet read;
  for (size_t rows = 0; !keys.empty(); keys = keys.subspan(rows)) {
    rows = std::min(keys.size(), context_.sizer.rows(document.table));
    read.Clear();
    context_.database.Lookup(*document.schema, document.key_columns, keys.first(rows), read);
    context_.sizer.Learn(document.table, read);
    absl::flat_hash_set<std::string> held;
    for (const Row row : read.rows) {
      if (document.Holds(row)) held.insert(document.KeyFor(row));
    }
    for (const Key& values : keys.first(rows)) {
      const std::string key = document.pattern.Render(values);
      if (!held.contains(key)) context_.stage.Remove(key);
    }
    Write(document, read.rows);
    if (written_.size() < kMostRememberedWrites) written_.merge(held);
  }
}

// Finds the rows around those of `part` that have `keys`, a page at a time.
// NOLINTBEGIN(misc-no-recursion): as deep as embeds nest
void Documents::Climb(const Part& part, std::span<const Key> keys) {
  const View& outer = *part.outer->view;
  const RowFilter filter{.columns = part.view->outer_columns, .keys = keys};
  RowSet page;
  Key after;
  for (bool at_end = false; !at_end;) {
    page.Clear();
    at_end =
        context_.database.ScanWhere(*outer.schema, filter, after, context_.sizer.rows(outer.table),
                                    2 * ReadSizer::kBytes, page);
    context_.sizer.Learn(outer.table, page);
    if (page.rows.empty()) return;
    after = KeyOf(page.rows.back(), outer.schema->key);
    if (&outer == part.document) {
      std::erase_if(page.rows, [&](Row row) {
        if (!outer.Holds(row)) return true;
        const std::string key = outer.KeyFor(row);
        return written_.size() < kMostRememberedWrites ? !written_.insert(key).second
                                                       : written_.contains(key);
      });
      Write(outer, page.rows);
      continue;
    }
    std::set<Key> distinct;
    for (const Row row : page.rows) {
      if (outer.Holds(row)) distinct.insert(KeyOf(row, outer.key_columns));
    }
    InChunks(std::vector<Key>(distinct.begin(), distinct.end()),
             [&](std::span<const Key> some) { Climb(*part.outer, some); });
  }
}
// NOLINTEND(misc-no-recursion)

void Documents::Write(const View& view, std::span<const Row> rows) {
  std::vector<Row> held;
  std::ranges::copy_if(rows, std::back_inserter(held), [&](Row row) { return view.Holds(row); });
  size_t& slice_rows = slice_rows_.try_emplace(&view, kFirstSliceRows).first->second;
  Arena arena;
  for (std::span<Row> left = held; !left.empty();) {
    if (uncommitted_bytes_ > kBytesPerCommit) commit_();
    if (context_.stage.writes() == 0) uncommitted_bytes_ = 0;
    const std::span<Row> slice = left.first(std::min(slice_rows, left.size()));
    left = left.subspan(slice.size());
    arena.Clear();
    AddEmbeds(context_.database, view, slice, arena);
    size_t bytes = 0;
    for (const Row row : slice) {
      context_.stage.Put(view, row);
      bytes += kBytesPerDocumentWrite;
      for (size_t id = 0; id < view.schema->columns.size() + view.embeds.size(); ++id) {
        bytes += row[id].text().size();
      }
    }
    uncommitted_bytes_ += bytes;
    slice_rows = std::clamp<size_t>(ReadSizer::kBytes * slice.size() / bytes, 1,
                                    std::max(slice_rows, 8 * slice.size()));
  }
}

bool Documents::Passed(const Position& position, PositionPtr& barrier, int& moves) const {
  if (!position.Covers(*barrier)) return false;
  if (!after_climb_ || moves == depth_ || position.Covers(*after_climb_)) return true;
  barrier = after_climb_;
  ++moves;
  return false;
}

}  // namespace freshet
