#include "pipeline/builder.h"

#include <algorithm>

#include "core/log.h"

namespace freshet {
namespace {

constexpr size_t kMostPasses = 4;
// Under a limit, each read is this share of a second's rows.
constexpr uint64_t kReadsPerSecond = 4;

}  // namespace

void Builder::Retire(const std::vector<std::string>& patterns,
                     const std::vector<std::string>& spared) {
  if (patterns.empty()) return;
  Pass& pass = passes_.emplace_back(context_);
  pass.retired = patterns;
  for (const std::string& text : patterns) {
    log::Info("removing the keys {}, which no entry maps now", text);
    const KeyPattern pattern = KeyPattern::FromText(text);
    if (!context_.stage.Write().Retire(pattern)) pass.sweep.Doom(pattern, spared);
  }
  retiring_ = true;
}

void Builder::RemoveMisfits() {
  for (const uint32_t id : ledger_.inherited()) {
    const View& view = context_.plan.view(id);
    if (!view.is_set() && view.entry.shape != Shape::kStream) continue;
    std::string cursor;
    do {
      std::vector<std::string> keys = context_.sink.ScanKeys(view.pattern.prefix(), cursor);
      std::erase_if(keys, [&](const std::string& key) { return !view.pattern.Match(key); });
      for (const std::string& key : context_.sink.Misfits(view, keys)) context_.stage.Remove(key);
    } while (!cursor.empty());
  }
}

void Builder::CopyRange(uint32_t table, const BackfillRequest& request) {
  Pass& pass = passes_.emplace_back(context_);
  BuildOrder order{.rows_per_second = request.rows_per_second};
  for (const uint32_t id : context_.plan.uses[table].Entries()) {
    const View& view = context_.plan.view(id);
    if (!view.is_feed() || view.entry.shape == Shape::kEvents) order.views.insert(id);
  }
  pass.range = std::move(order);
  pass.walk.emplace(context_, table, Key(),
                    RowFilter{.lowest = request.lowest, .highest = request.highest});
  ++ranges_;
}

bool Builder::StartPass() {
  const std::vector<uint32_t> tables = ledger_.Startable();
  if (tables.empty()) return false;
  Pass& pass = passes_.emplace_back(context_);
  for (const uint32_t table : tables) StartTable(pass, table);
  return true;
}

void Builder::StartTable(Pass& pass, uint32_t table) {
  const BuildOrder& order = ledger_.Start(table);
  started_(table);
  if (order.links && order.cursor.empty()) cascades_.links().Reset(table);
  bool copies = order.links;
  for (const uint32_t id : order.views) {
    const View& view = context_.plan.view(id);
    if (view.is_rule()) context_.stage.Write().VoidAllLeases();
    if (view.entry.on_demand) {
      if (order.sweep) pass.sweep.Doom(view.pattern);
      continue;
    }
    copies = true;
    const bool anew = context_.stage.Write().BeginBuild(view, !order.cursor.empty());
    if (!order.sweep || anew || view.is_feed()) continue;
    pass.sweep.Cover(view);
    pass.swept.insert(id);
  }
  if (copies) {
    pass.to_copy.push_back(table);
  } else {
    EndCopy(pass, table);
  }
}

bool Builder::busy() const {
  const Clock::time_point now = Clock::now();
  return reading_ || (now >= not_before_ && std::ranges::any_of(passes_, [now](const Pass& pass) {
                        return pass.not_before <= now;
                      }));
}

bool Builder::Begin() {
  if (reading_) return false;
  const bool started = passes_.size() - ranges_ < kMostPasses && StartPass();
  if (!busy()) return started;
  // The turn passes on even if the read throws, so that a locked table holds up only its own pass.
  do {
    passes_.splice(passes_.begin(), passes_, std::prev(passes_.end()));
  } while (passes_.front().not_before > Clock::now());
  Pass& pass = passes_.front();
  if (!pass.walk && !pass.to_copy.empty()) {
    const uint32_t table = pass.to_copy.front();
    pass.to_copy.pop_front();
    pass.walk.emplace(context_, table, ledger_.running(table).cursor);
  }
  if (pass.walk) {
    ReadChunk(pass, *pass.walk);
  } else if (context_.stage.writes() == 0 || pass.sweep.done()) {
    pass.sweep.Read();  // A scan does not see writes that are being held.
  } else {
    return started;
  }
  reading_ = true;
  return true;
}

void Builder::ReadChunk(Pass& pass, RowWalk& walk) {
  const BuildOrder& order = OrderOf(pass, walk.table());
  const uint64_t rate = RateOf(order);
  const Clock::time_point began = Clock::now();
  constexpr size_t kMost = ReadSizer::kMostStored;
  walk.Read(rate == 0 ? kMost : std::clamp<size_t>(rate / kReadsPerSecond, 1, kMost));
  for (const uint32_t id : order.views) {
    const View& view = context_.plan.view(id);
    if (view.is_document() && !view.entry.on_demand) documents_.Write(view, walk.rows());
  }
  if (rate == 0) return;
  (order.rows_per_second != 0 ? pass.not_before : not_before_) =
      began + std::chrono::microseconds(walk.rows().size() * 1'000'000 / rate);
}

bool Builder::Finish(const Position* position) {
  if (!reading_) return FinishSettled();
  Pass& pass = passes_.front();
  const Window* window = pass.walk ? pass.walk->window() : pass.sweep.window();
  if (window != nullptr && !window->Passed(position)) return FinishSettled();
  reading_ = false;
  if (pass.walk) {
    TakeChunk(pass, *pass.walk);
    if (pass.walk->done()) {
      if (!pass.range) EndCopy(pass, pass.walk->table());
      pass.walk.reset();
    }
  } else {
    for (const KeySweep::Orphan& orphan : pass.sweep.Take()) orphan.Remove(context_.stage);
    if (pass.sweep.done()) {
      EndPass(pass);
      passes_.pop_front();
    }
  }
  FinishSettled();
  return true;
}

void Builder::TakeChunk(Pass& pass, RowWalk& walk) {
  const uint32_t table = walk.table();
  const BuildOrder& order = OrderOf(pass, table);
  const size_t rows = walk.rows().size();
  // Links may need the database, documents are written as they are read, and other passes and
  // limits have their say in Begin().
  if (!context_.plan.uses[table].has_links() && context_.plan.uses[table].documents.empty() &&
      RateOf(order) == 0 && passes_.size() == 1 && ledger_.Startable().empty()) {
    walk.UseAndReadOn([&] { CopyChunk(pass, walk); });
    reading_ = walk.window() != nullptr;
  } else {
    CopyChunk(pass, walk);
    walk.Advance();
  }
  if (!pass.range) ledger_.Advance(table, walk.cursor(), rows);
}

void Builder::CopyChunk(Pass& pass, const RowWalk& walk) {
  const uint32_t table = walk.table();
  const BuildOrder& order = OrderOf(pass, table);
  std::vector<Row> rows = walk.Untouched();
  std::erase_if(rows, [&](Row row) {
    if (!cascades_.Reached(*walk.window(), table, row)) return false;
    stale_.MarkUnlinked(table, Pack(row, context_.plan.tables[table]->key));
    return true;
  });
  for (const uint32_t id : order.views) {
    const View& view = context_.plan.view(id);
    if (pass.swept.contains(id)) pass.sweep.Expect(view, walk.rows());
    if (view.entry.on_demand || view.is_document()) continue;
    for (const Row row : rows) {
      if (view.is_feed()) {
        context_.stage.Append(view, {.after = row});
      } else if (view.Holds(row)) {
        context_.stage.Put(view, row);
      }
    }
  }
  if (order.links) cascades_.AddRows(table, rows);
}

void Builder::EndCopy(Pass& pass, uint32_t table) {
  ledger_.Copied(table);
  if (ledger_.running(table).sweep) {
    pass.to_sweep.push_back(table);
  } else {
    settling_.emplace_back(table, stale_.last_mark());
  }
}

void Builder::EndPass(const Pass& pass) {
  for (const uint32_t table : pass.to_sweep) settling_.emplace_back(table, stale_.last_mark());
  for (const std::string& pattern : pass.retired) {
    context_.stage.Write().SetProgress(ProgressOf::kView, pattern, nullptr);
    retiring_ = false;
  }
  if (pass.range) --ranges_;
}

bool Builder::FinishSettled() {
  bool finished = false;
  for (; !settling_.empty() && stale_.ReadUpTo(settling_.front().second); settling_.pop_front()) {
    const uint32_t table = settling_.front().first;
    for (const uint32_t id : ledger_.running(table).views) {
      const View& view = context_.plan.view(id);
      if (!view.entry.on_demand) context_.stage.Write().EndBuild(view);
    }
    const TableStatus status = ledger_.StatusOf(table);
    log::Info("table {}: ready, {} rows copied", status.table, status.rows_copied);
    ledger_.Finish(table);
    finished = true;
  }
  return finished;
}

}  // namespace freshet
