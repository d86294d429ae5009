#include "pipeline/builder.h"

#include <algorithm>

#include "core/log.h"

namespace freshet {
namespace {

constexpr size_t kMostPasses = 4;

}  // namespace

void Builder::Retire(const std::vector<std::string>& patterns,
                     const std::vector<std::string>& spared) {
  if (patterns.empty()) return;
  Pass& pass = passes_.emplace_back(context_);
  pass.retired = patterns;
  for (const std::string& text : patterns) {
    log::Info("removing the keys {}, which no entry maps now", text);
    pass.sweep.Doom(KeyPattern::FromText(text), spared);
  }
  retiring_ = true;
}

bool Builder::StartPass() {
  const std::vector<uint32_t> tables = ledger_.Startable();
  if (tables.empty()) return false;
  Pass& pass = passes_.emplace_back(context_);
  for (const uint32_t table : tables) {
    const BuildOrder& order = ledger_.Start(table);
    started_(table);
    if (order.links && order.cursor.empty()) cascades_.links().Reset(table);
    bool copies = order.links;
    for (const uint32_t id : order.views) {
      const View& view = context_.plan.view(id);
      copies |= !view.entry.on_demand;
      if (view.is_rule()) context_.stage.Write().VoidAllLeases();
      if (order.sweep && view.entry.on_demand) pass.sweep.Doom(view.pattern);
      if (order.sweep && !view.entry.on_demand) pass.sweep.Cover(view);
    }
    if (copies) {
      pass.to_copy.push_back(table);
    } else {
      EndCopy(pass, table);
    }
  }
  return true;
}

bool Builder::Begin() {
  if (reading_) return false;
  const bool started = passes_.size() < kMostPasses && StartPass();
  if (passes_.empty()) return false;
  // The turn passes on even if the read throws, so that a locked table holds up only its own pass.
  passes_.splice(passes_.begin(), passes_, std::prev(passes_.end()));
  Pass& pass = passes_.front();
  if (!pass.walk && !pass.to_copy.empty()) {
    const uint32_t table = pass.to_copy.front();
    pass.to_copy.pop_front();
    pass.walk.emplace(context_, table, ledger_.running(table).cursor);
  }
  if (pass.walk) {
    pass.walk->Read();
  } else if (context_.stage.writes() == 0) {  // A scan does not see writes that are being held.
    pass.sweep.Read();
  } else {
    return started;
  }
  reading_ = true;
  return true;
}

bool Builder::Finish(const Position* position) {
  if (!reading_) return FinishSettled();
  Pass& pass = passes_.front();
  const Window* window = pass.walk ? pass.walk->window() : pass.sweep.window();
  if (window != nullptr && !window->Passed(position)) return FinishSettled();
  reading_ = false;
  if (pass.walk) {
    CopyChunk(pass, *pass.walk);
    if (pass.walk->done()) {
      EndCopy(pass, pass.walk->table());
      pass.walk.reset();
    }
  } else {
    for (const KeySweep::Orphan& orphan : pass.sweep.Take()) context_.stage.Remove(orphan.key);
    if (pass.sweep.done()) {
      EndPass(pass);
      passes_.pop_front();
    }
  }
  FinishSettled();
  return true;
}

void Builder::CopyChunk(Pass& pass, RowWalk& walk) {
  const uint32_t table = walk.table();
  const BuildOrder& order = ledger_.running(table);
  std::vector<Row> rows = walk.Untouched();
  std::erase_if(rows, [&](Row row) {
    if (!cascades_.Reached(*walk.window(), table, row)) return false;
    stale_.MarkUnlinked(table, Pack(row, context_.plan.tables[table]->key));
    return true;
  });
  for (const uint32_t id : order.views) {
    const View& view = context_.plan.view(id);
    if (view.entry.on_demand) continue;
    if (order.sweep) pass.sweep.Expect(view, walk.rows());
    for (const Row row : rows) {
      if (view.Holds(row)) context_.stage.Put(view, row);
    }
  }
  if (order.links) cascades_.AddRows(table, rows);
  walk.Advance();
  ledger_.Advance(table, walk.cursor(), walk.rows().size());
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
}

bool Builder::FinishSettled() {
  bool finished = false;
  for (; !settling_.empty() && stale_.ReadUpTo(settling_.front().second); settling_.pop_front()) {
    const uint32_t table = settling_.front().first;
    const TableStatus status = ledger_.StatusOf(table);
    log::Info("table {}: ready, {} rows copied", status.table, status.rows_copied);
    ledger_.Finish(table);
    finished = true;
  }
  return finished;
}

}  // namespace freshet
