#include "gateway/writes/replayer.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "gateway/reads/loader.h"

namespace freshet::gateway {
namespace {

bool BlamesWrite(const Error& error) {
  return error.kind() == ErrorKind::kRejected || error.kind() == ErrorKind::kSchemaChanged ||
         error.kind() == ErrorKind::kCorrupt;
}

// A failure in Freshet's own tables is no fault of any write, so it must not reject one.
template <typename Step>
auto InJournal(const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    if (!BlamesWrite(error)) throw;
    throw Error(ErrorKind::kConfig, "cannot record the queue's progress: " + error.cause(),
                "leave the freshet_* tables as Freshet made them");
  }
}

std::string RejectionId(const QueueEntry& entry, uint64_t offset) {
  const std::vector<std::string_view> halves = Split(entry.id, '-');
  return fmt::format("{:0>13}-{:0>6}-{}-{:012}", halves.front(), halves.back(), entry.epoch,
                     offset);
}

}  // namespace

Replayer::Replayer(const Config& config, Source& source, std::chrono::seconds gap_patience)
    : source_(source), gap_patience_(gap_patience), journal_(config), sql_(source) {}

void Replayer::ReadCatalog() {
  Catalog catalog;
  WithDatabase(source_, database_, [&](Database& database) { catalog = database.ReadCatalog(); });
  scopes_.clear();
  catalog_.emplace();
  for (TableSchema& table : catalog) {
    const auto shared = std::make_shared<const TableSchema>(std::move(table));
    catalog_->emplace(shared->name, shared);
  }
}

RowWrite Replayer::Bind(const QueuedWrite& queued) {
  auto scope = scopes_.find(queued.descriptor);
  if (scope == scopes_.end()) {
    const auto table = catalog_->find(queued.table());
    if (table == catalog_->end() || table->second->key.empty()) {
      throw Error(ErrorKind::kSchemaChanged,
                  fmt::format("there is no table {} with a key", Printable(queued.table())),
                  "restore the table");
    }
    if (table->second->problem) throw Error(*table->second->problem);
    scope = scopes_.emplace(queued.descriptor, BindScope(queued.descriptor, table->second)).first;
  }
  return BindWrite(queued, scope->second, arena_);
}

// A batch that fails is halved until the write at fault stands alone. That one is then recorded by
// the next transaction, so a run of bad writes costs no commits.
//
// A write that meets a lock is found in the same way, and then waits alone, holding no other row.
// None may pass it: a constraint, a cascade or a trigger can make any later write depend on it.
void Replayer::Apply(std::span<const QueueEntryPtr> entries, const OnSum& on_sum) {
  committed_ = 0;
  if (!installed_)
    sql_.Use([this](Writer& writer) { InJournal([&] { journal_.Install(writer); }); });
  installed_ = false;  // Unless this call succeeds: the tables may have been dropped.
  bool catalog_is_new = !catalog_;
  if (catalog_is_new) ReadCatalog();
  std::vector<Step> steps;
  for (const QueueEntryPtr& entry : entries) {
    uint64_t offset = entry->first_offset;
    entry->ForEach(
        [&](const QueuedWrite& write) { steps.push_back({write, entry.get(), offset++}); });
  }

  size_t next = 0;
  size_t window = steps.size();
  bool takes_turn = false;
  reached_.clear();
  while (committed_ < steps.size()) {
    const size_t count =
        std::min(std::exchange(takes_turn, false) ? 1 : window, steps.size() - next);
    try {
      Commit(std::span(steps).subspan(committed_, next + count - committed_),
             count == 1 ? RowStore::Pace::kOneByOne : RowStore::Pace::kMerged);
      for (next += count; committed_ < next; ++committed_) {
        const Step& step = steps[committed_];
        if (on_sum && step.write.sum.has_value())
          on_sum(committed_, step.queued, step.write.sum.text());
      }
      while (next < steps.size() && steps[next].offset <= reached_[steps[next].entry->epoch])
        committed_ = ++next;
      window = std::clamp<size_t>(window * 2, 1, steps.size());
    } catch (const Gap& gap) {
      if (gap.step <= &steps[committed_]) {
        throw Error(ErrorKind::kBusy, "Redis has lost writes that another Freshet may still have",
                    "none: they are waited for, for a few seconds");
      }
      // What precedes the gap goes first, as the other process may be waiting for it in turn.
      const auto end = static_cast<size_t>(gap.step - steps.data());
      next = std::min(next, end);
      window = end - next;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kBusy) {
        wary_ |= has_journal_;
        if (!wary_ || count <= 1) throw;
        // Another process that has the journal is no reason for a smaller batch.
        takes_turn = !has_journal_;
        if (has_journal_) window = count / 2;
        continue;
      }
      if (!BlamesWrite(error) || count == 0) throw;
      if (!std::exchange(catalog_is_new, true)) {
        ReadCatalog();
      } else if (count > 1) {
        window = count / 2;
      } else {
        steps[next++].refusal = error.cause();
      }
    }
  }
  installed_ = true;
  wary_ = false;
  gaps_seen_.clear();
}

void Replayer::RequireNoGap(std::span<const Step> steps, Journal::Offsets reached) {
  const auto now = std::chrono::steady_clock::now();
  const QueueEntry* entry = nullptr;
  uint64_t* last = nullptr;
  for (const Step& step : steps) {
    if (std::exchange(entry, step.entry) != step.entry) last = &reached[entry->epoch];
    if (step.offset > *last + 1) {
      const auto seen = gaps_seen_.try_emplace({entry->epoch, step.offset}, now).first->second;
      if (now < seen + gap_patience_) throw Gap{&step};
    }
    *last = std::max(*last, step.offset);
  }
}

void Replayer::Commit(std::span<Step> steps, RowStore::Pace pace) {
  Journal::Offsets ends;
  for (const Step& step : steps) {
    if (&step == &steps.back() || (&step + 1)->entry != step.entry) {
      ends[step.entry->epoch] = step.offset;
    }
  }
  std::vector<Rejection> rejections;
  if (wary_) store_.ForgetGuesses();
  sql_.Run(!wary_ || pace == RowStore::Pace::kOneByOne, [&](Writer& writer) {
    has_journal_ = false;
    const auto applied = InJournal([&] { return journal_.LockOffsets(writer, ends); });
    for (const auto& [epoch, offset] : applied) reached_[epoch] = offset;
    RequireNoGap(steps, applied);
    // Before the rows, so that the first batch of an epoch has its lock too.
    InJournal([&] { journal_.Advance(writer, applied, ends); });
    has_journal_ = true;
    arena_.Clear();
    std::vector<RowWrite*> writes;
    std::vector<const Step*> refused;
    for (Step& step : steps) {
      step.write = {};
      const auto offset = applied.find(step.entry->epoch);
      if (offset != applied.end() && step.offset <= offset->second) continue;
      if (step.refusal.empty()) {
        writes.push_back(&(step.write = Bind(step.queued)));
      } else {
        refused.push_back(&step);
      }
    }
    store_.Apply(writer, writes, pace);
    rejections.clear();
    for (const Step* step : refused) {
      rejections.push_back({RejectionId(*step->entry, step->offset), step->refusal,
                            std::string(step->queued.bytes)});
    }
    InJournal([&] { journal_.Keep(writer, rejections); });
  });
  if (rejections.empty()) return;
  log::Warning("{} write-behind write(s) kept for `freshet rejected`: {}", rejections.size(),
               rejections.front().reason);
}

std::vector<Rejection> Replayer::Rejections(const std::string& after, size_t most) {
  std::vector<Rejection> page;
  sql_.Use([&](Writer& writer) {
    WithDatabase(source_, database_,
                 [&](Database& database) { page = journal_.List(writer, database, after, most); });
  });
  return page;
}

void Replayer::Retry(const Rejection& rejection) {
  if (!catalog_) ReadCatalog();
  sql_.Run(true, [&](Writer& writer) {
    if (!journal_.Take(writer, rejection)) return;
    arena_.Clear();
    RowWrite write = Bind(QueuedWrite::Parse(rejection.write));
    store_.Apply(writer, std::array{&write}, RowStore::Pace::kOneByOne);
  });
}

void Replayer::Drop(const Rejection& rejection) {
  sql_.Run(true, [&](Writer& writer) { journal_.Take(writer, rejection); });
}

}  // namespace freshet::gateway
