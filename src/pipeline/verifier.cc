#include "pipeline/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/text.h"
#include "views/documents.h"

namespace freshet {
namespace {

constexpr uint64_t kExamplesPerKind = 10;
constexpr size_t kExampleKeyBytes = 200;
constexpr size_t kDocumentsPerChunk = 512;

}  // namespace

Verifier::Verifier(Context& context, Options options)
    : context_(context), options_(std::move(options)), sweep_(context) {
  for (const View& view : context.plan.views) sweep_.Cover(view);
}

bool Verifier::Begin() {
  if (reading_ || done_) return false;
  for (; !walk_ && next_table_ < context_.plan.tables.size(); ++next_table_) {
    const TableUse& use = context_.plan.uses[next_table_];
    if (!use.views.empty() || !use.documents.empty()) walk_.emplace(context_, next_table_, Key());
  }
  if (walk_) {
    walk_->Read(context_.plan.uses[walk_->table()].documents.empty() ? ReadSizer::kMostCompared
                                                                     : kDocumentsPerChunk);
    ReadDocuments(*walk_);
  } else {
    sweep_.Read();
  }
  reading_ = true;
  return true;
}

void Verifier::ReadDocuments(const RowWalk& walk) {
  documents_.clear();
  embeds_.Clear();
  for (const uint32_t id : context_.plan.uses[walk.table()].documents) {
    const View& view = context_.plan.views[id];
    std::vector<Row>& rows = documents_.emplace_back(&view, walk.rows()).second;
    std::erase_if(rows, [&](Row row) { return !view.Holds(row); });
    AddEmbeds(context_.database, view, rows, embeds_);
  }
  if (documents_.empty()) return;
  keys_barrier_ = context_.database.EndOfLog();
  keys_moves_ = 0;
  keys_.emplace(context_.windows, Window::kKeys, keys_barrier_);
  for (const auto& [view, rows] : documents_) {
    for (const Row row : rows) keys_->Watch(view->KeyFor(row));
  }
}

bool Verifier::Passed(const Position* position) {
  if (position != nullptr && keys_) {
    return options_.documents->Passed(*position, keys_barrier_, keys_moves_);
  }
  const Window* window = walk_ ? walk_->window() : sweep_.window();
  return window == nullptr || window->Passed(position);
}

bool Verifier::Finish(const Position* position) {
  if (!reading_ || !Passed(position)) return false;
  reading_ = false;
  if (walk_) {
    if (documents_.empty()) {
      walk_->UseAndReadOn([this] { CompareChunk(*walk_); });
      reading_ = walk_->window() != nullptr;
    } else {
      CompareChunk(*walk_);
      walk_->Advance();
    }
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
    Compare(view, rows);
  }
  for (auto& [view, rows] : documents_) {
    sweep_.Expect(*view, rows);
    if (!keys_) continue;
    std::erase_if(rows, [this, document = view](Row row) {
      return keys_->fate(keys_->Watch(document->KeyFor(row))) != Window::Fate::kUntouched;
    });
    Compare(*view, rows);
  }
  keys_.reset();
}

void Verifier::Compare(const View& view, const std::vector<Row>& rows) {
  const std::vector<Drift> drifts = context_.sink.Compare(view, rows);
  for (size_t i = 0; i < rows.size(); ++i) {
    const bool missing = drifts[i] == Drift::kMissing;
    if (drifts[i] == Drift::kNone || (missing && !view.complete())) continue;
    if (!options_.judge(view, rows[i])) continue;
    Record(view, missing ? report_.missing : report_.different, missing ? "missing" : "different",
           view.KeyFor(rows[i]), view.MemberFor(rows[i]));
    if (options_.repair) context_.stage.Put(view, rows[i]);
  }
}

void Verifier::TakeOrphans() {
  Arena arena;
  for (const KeySweep::Orphan& orphan : sweep_.Take()) {
    const View& view = *orphan.view;
    std::vector<Cell> row(view.schema->columns.size() + view.embeds.size());
    const bool named = view.Identify(orphan.key, orphan.member, arena, row.data());
    // The stream may have removed it between the scan and the read.
    const std::vector<Row> rows{row.data()};
    if (!options_.judge(view, row.data()) ||
        (named && context_.sink.Compare(view, rows)[0] == Drift::kMissing)) {
      continue;
    }
    Record(view, report_.extra, "extra", orphan.key, orphan.member);
    if (options_.repair) orphan.Remove(context_.stage);
  }
}

void Verifier::Record(const View& view, uint64_t& count, std::string_view kind,
                      std::string_view key, std::string_view member) {
  drifted_.insert(view.table);
  if (++count > kExamplesPerKind) return;
  report_.examples.push_back(
      fmt::format("{} {}{}{}", kind, Printable(key.substr(0, kExampleKeyBytes)),
                  view.is_set() ? " " : "", Printable(member.substr(0, kExampleKeyBytes))));
}

VerifyReport VerifyAtRest(const Plan& plan, Database& database, Sink& sink,
                          const std::function<void(const VerifyReport&)>& progress) {
  Windows windows;
  Exchange unused({}, std::make_shared<Plan>());
  Stage stage(sink, windows, unused, {});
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
