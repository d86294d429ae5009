#include "pipeline/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/text.h"

namespace freshet {
namespace {

constexpr uint64_t kExamplesPerKind = 10;
constexpr size_t kExampleKeyBytes = 200;

}  // namespace

Verifier::Verifier(Context& context, Options options)
    : context_(context), options_(std::move(options)), sweep_(context) {
  for (const View& view : context.plan.views) sweep_.Cover(view);
}

bool Verifier::Begin() {
  if (reading_ || done_) return false;
  for (; !walk_ && next_table_ < context_.plan.tables.size(); ++next_table_) {
    if (!context_.plan.uses[next_table_].views.empty()) walk_.emplace(context_, next_table_, Key());
  }
  if (walk_) {
    walk_->Read();
  } else {
    sweep_.Read();
  }
  reading_ = true;
  return true;
}

bool Verifier::Finish(const Position* position) {
  if (!reading_) return false;
  const Window* window = walk_ ? walk_->window() : sweep_.window();
  if (window != nullptr && !window->Passed(position)) return false;
  reading_ = false;
  if (walk_) {
    CompareChunk(*walk_);
    walk_->Advance();
    if (walk_->done()) walk_.reset();
  } else {
    TakeOrphans();
    done_ = sweep_.done();
  }
  return true;
}

void Verifier::CompareChunk(const RowWalk& walk) {
  report_.rows += walk.rows().size();
  const std::vector<Row> untouched = walk.Untouched();
  for (const uint32_t id : context_.plan.uses[walk.table()].views) {
    const View& view = context_.plan.views[id];
    sweep_.Expect(view, walk.rows());
    std::vector<Row> rows;
    std::ranges::copy_if(untouched, std::back_inserter(rows),
                         [&](Row row) { return view.Holds(row); });
    const std::vector<Drift> drifts = context_.sink.Compare(view, rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      const bool missing = drifts[i] == Drift::kMissing;
      if (drifts[i] == Drift::kNone || (missing && !view.complete())) continue;
      if (!options_.judge(view, rows[i])) continue;
      Record(view, missing ? report_.missing : report_.different, missing ? "missing" : "different",
             view.KeyFor(rows[i]));
      if (options_.repair) context_.stage.Put(view, rows[i]);
    }
  }
}

void Verifier::TakeOrphans() {
  Key values;
  for (const KeySweep::Orphan& orphan : sweep_.Take()) {
    const View& view = *orphan.view;
    std::vector<Cell> row(view.schema->columns.size());
    view.pattern.Match(orphan.key, &values);
    for (size_t i = 0; i < values.size(); ++i) row[view.key_columns[i]] = Cell(values[i]);
    // The stream may have removed it between the scan and the read.
    const std::vector<Row> rows{row.data()};
    if (!options_.judge(view, row.data()) ||
        context_.sink.Compare(view, rows)[0] == Drift::kMissing) {
      continue;
    }
    Record(view, report_.extra, "extra", orphan.key);
    if (options_.repair) context_.stage.Remove(orphan.key);
  }
}

void Verifier::Record(const View& view, uint64_t& count, std::string_view kind,
                      std::string_view key) {
  drifted_.insert(view.table);
  if (++count > kExamplesPerKind) return;
  report_.examples.push_back(
      fmt::format("{} {}", kind, Printable(key.substr(0, kExampleKeyBytes))));
}

VerifyReport VerifyAtRest(const Plan& plan, Database& database, Sink& sink,
                          const std::function<void(const VerifyReport&)>& progress) {
  Windows windows;
  KeyVersions versions;
  std::atomic<uint64_t> committed = 0;
  Stage stage(sink, windows, versions, committed, {});
  Context context{plan, database, sink, windows, stage};
  Verifier verifier(context, {});
  while (!verifier.done()) {
    verifier.Begin();
    verifier.Finish(nullptr);
    progress(verifier.report());
  }
  return verifier.report();
}

}  // namespace freshet
