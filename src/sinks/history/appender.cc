#include "sinks/history/appender.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <set>

#include "sinks/history/breaks.h"
#include "sinks/history/row_index.h"
#include "sinks/history/row_json.h"
#include "sinks/history/tallies.h"

namespace freshet::history {
namespace {

class Appender {
 public:
  Appender(Connection& db, State& state, const Writes& writes)
      : db_(db), state_(state), writes_(writes), tallies_(db) {}

  // A table that comes back after a time out of the config has lost the changes of that time.
  void Follow(const std::vector<std::string>& tables, bool only_these) {
    std::set<std::string, std::less<>> followed;
    for (Rows rows = db_.Query("SELECT * FROM followed"); rows.Next();) {
      followed.emplace(rows.Text(0));
    }
    if (only_these) db_.Run("DELETE FROM followed");
    for (const std::string& table : tables) {
      db_.Run("INSERT OR IGNORE INTO followed VALUES (?)", table);
      if (followed.contains(table)) continue;
      const auto is_its_gap = [&](const Writes::Step& step) {
        return step.record.op == Operation::kGap && step.record.table == table;
      };
      if (ReadBreaks(db_, table).empty()) {
        AddBreak(db_, state_, table, Break::Kind::kStart, writes_.start_us);
      } else if (std::ranges::none_of(writes_.steps, is_its_gap)) {
        Add({.table = table,
             .op = Operation::kGap,
             .time_us = writes_.start_us,
             .reason = "the table was not followed for a time"});
      }
    }
  }

  void Take(const Writes::Step& step) {
    switch (step.kind) {
      case Writes::Step::Kind::kEvent:
        return Add(step.is_draft ? Completed(step.record) : step.record);
      case Writes::Step::Kind::kBeginSnapshot:
        return BeginSnapshot(db_, state_, step.record.table, step.record.time_us);
      case Writes::Step::Kind::kEndSnapshot:
        return EndSnapshot(db_, state_, step.record.table);
    }
  }

  void Take(const Writes::Link& link) {
    switch (link.kind) {
      case Writes::Link::Kind::kAdd:
        db_.Run("INSERT OR IGNORE INTO links VALUES (?, ?)", link.table, Blob{link.bytes});
        break;
      case Writes::Link::Kind::kRemove:
        db_.Run("DELETE FROM links WHERE table_name = ? AND link = ?", link.table,
                Blob{link.bytes});
        break;
      case Writes::Link::Kind::kRemoveAll:
        db_.Run("DELETE FROM links WHERE table_name = ?", link.table);
        break;
    }
  }

  void Finish() {
    index_.Write(db_, state_);
    tallies_.Write();
  }

 private:
  void Add(Record record) {
    record.id = ++state_.last_id;
    db_.Run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", record.id, record.table,
            record.has_key() ? &record.key : nullptr, record.moved ? &record.old_key : nullptr,
            NameOf(record.op), OrNull{record.txn}, record.time_us, OrNull{record.before},
            OrNull{record.after}, OrNull{record.reason});
    index_.Add(record);
    tallies_.Count(record, 1);
    if (record.op != Operation::kGap) {
      state_.latest_time_us = std::max(state_.latest_time_us, record.time_us);
    }
    if (!record.has_key()) {
      const auto kind = record.op == Operation::kGap ? Break::Kind::kGap : Break::Kind::kTruncate;
      AddBreak(db_, state_, record.table, kind, record.time_us);
      doubtful_ids_.erase(record.table);
    } else if (writes_.has_drafts) {
      unindexed_[{record.table, record.key}] = record.id;
      if (record.moved) unindexed_[{record.table, record.old_key}] = record.id;
    }
  }

  // The row as its last event left it. Empty if there is none since the last gap.
  std::string LastRow(std::string_view table, std::string_view key) {
    const auto [doubtful, is_new] = doubtful_ids_.try_emplace(table);
    if (is_new) doubtful->second = LastDoubtfulId(db_, table);
    const auto recent = unindexed_.find({table, key});
    if (recent == unindexed_.end()) {
      return LastState(db_, table, key, {.after = doubtful->second}, kLatest).row;
    }
    if (recent->second <= doubtful->second) return {};
    Rows rows = db_.Query("SELECT after FROM events WHERE id = ? AND key = ?", recent->second, key);
    return rows.Next() ? std::string(rows.Text(0)) : std::string();
  }

  Record Completed(Record record) {
    const std::string last = LastRow(record.table, record.moved ? record.old_key : record.key);
    for (auto [row, text] : {std::pair(&record.before, &before_), {&record.after, &after_}}) {
      if (row->find('?') == row->npos) continue;
      text->clear();
      CompleteDraft(*row, last, *text);
      *row = *text;
    }
    return record;
  }

  Connection& db_;
  State& state_;
  const Writes& writes_;
  IndexAdditions index_;
  Tallies tallies_;
  absl::flat_hash_map<std::string_view, int64_t> doubtful_ids_;
  // The last event of each table and key in this transaction.
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, int64_t> unindexed_;
  std::string before_;
  std::string after_;
};

}  // namespace

void AppendWrites(Connection& db, State& state, const Writes& writes, bool whole_source) {
  Appender appender(db, state, writes);
  if (writes.tables) appender.Follow(*writes.tables, whole_source);
  for (const Writes::Step& step : writes.steps) appender.Take(step);
  for (const Writes::Link& link : writes.links) appender.Take(link);
  appender.Finish();
}

}  // namespace freshet::history
