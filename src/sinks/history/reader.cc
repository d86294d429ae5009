#include "sinks/history/reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sinks/history/breaks.h"
#include "sinks/history/file.h"
#include "sinks/history/row_index.h"
#include "sinks/history/row_json.h"
#include "sinks/history/tallies.h"
#include "views/json.h"

namespace freshet::history {
namespace {

// One call of Reader::Read(). Each step returns whether to go on.
class Search {
 public:
  Search(Connection& db, const Selection& selection, const Range& range, const Visitor& visit)
      : db_(db), selection_(selection), range_(range), visit_(visit) {}

  bool ByRow() {
    // The table's truncates and gaps are merged in, from the back of this list.
    std::vector<int64_t> marks;
    for (const Break& at : ReadBreaks(db_, selection_.table)) {
      if (at.kind != Break::Kind::kGap && at.kind != Break::Kind::kTruncate) continue;
      marks.push_back(at.event);
    }
    if (!range_.newest_first) std::ranges::reverse(marks);
    const auto pass_marks = [&](int64_t until) {
      for (; !marks.empty() && (marks.back() < until) != range_.newest_first; marks.pop_back()) {
        if (!Scan(marks.back(), marks.back())) return false;
      }
      return true;
    };
    const auto offer = [&](const Record& record) { return pass_marks(record.id) && Offer(record); };
    return VisitRow(db_, selection_.table, *selection_.key, range_, offer) &&
           pass_marks(range_.newest_first ? 0 : kLatest);
  }

  bool ByTransaction() {
    Rows rows = db_.Query(
        range_.newest_first
            ? "SELECT first_event, last_event FROM transactions WHERE txn = ? ORDER BY 2 DESC"
            : "SELECT first_event, last_event FROM transactions WHERE txn = ? ORDER BY 1",
        selection_.txn);
    while (rows.Next()) {
      if (!Scan(rows.Integer(0), rows.Integer(1))) return false;
    }
    return true;
  }

  bool ByZones() {
    Rows rows = db_.Query(
        range_.newest_first
            ? "SELECT min(first_event), max(last_event) FROM zones WHERE zone BETWEEN ?1 AND ?2 "
              "AND (?3 = '' OR table_name = ?3) AND ?4 >> op & 1 AND max_time_us >= ?5 "
              "AND min_time_us <= ?6 GROUP BY zone ORDER BY zone DESC"
            : "SELECT min(first_event), max(last_event) FROM zones WHERE zone BETWEEN ?1 AND ?2 "
              "AND (?3 = '' OR table_name = ?3) AND ?4 >> op & 1 AND max_time_us >= ?5 "
              "AND min_time_us <= ?6 GROUP BY zone ORDER BY zone",
        range_.after / kZoneEvents, range_.before / kZoneEvents, selection_.table,
        int64_t{selection_.ops}, selection_.since_us, selection_.until_us);
    while (rows.Next()) {
      if (!Scan(rows.Integer(0), rows.Integer(1))) return false;
    }
    return true;
  }

 private:
  bool Offer(const Record& record) { return !selection_.Accepts(record) || visit_(record); }

  // What it has scanned leaves `range_`, so that spans may overlap.
  bool Scan(int64_t first, int64_t last) {
    Rows rows = db_.Query(range_.newest_first ? "SELECT * FROM events WHERE id > ?1 AND id < ?2 "
                                                "AND (?3 = '' OR table_name = ?3) ORDER BY id DESC"
                                              : "SELECT * FROM events WHERE id > ?1 AND id < ?2 "
                                                "AND (?3 = '' OR table_name = ?3) ORDER BY id",
                          std::max(range_.after, first - 1), std::min(range_.before, last + 1),
                          selection_.table);
    while (rows.Next()) {
      const Record record = RecordOf(rows);
      (range_.newest_first ? range_.before : range_.after) = record.id;
      if (!Offer(record)) return false;
    }
    return true;
  }

  Connection& db_;
  const Selection& selection_;
  Range range_;
  const Visitor& visit_;
};

}  // namespace

Reader::Reader(std::string path, const std::vector<TableRule>& rules) : path_(std::move(path)) {
  for (const TableRule& rule : rules) {
    for (const Name& column : rule.exclude) {
      excluded_[rule.table.text].push_back(json::Quoted(column.text));
    }
  }
}

bool Reader::Open() {
  if (db_ && db_->Moved()) db_.reset();
  if (!db_) db_ = OpenExisting(path_);
  return db_ != nullptr;
}

Extent Reader::Read(const Selection& selection, Range range, const Visitor& visit) {
  if (!Open()) return {};
  const Transaction moment(*db_, Transaction::Mode::kRead);
  const State state = State::Read(*db_);
  range.after = std::max(range.after, state.expired_id);
  std::string before;
  std::string after;
  const Visitor show = [&](Record record) {
    if (const auto excluded = excluded_.find(record.table); excluded != excluded_.end()) {
      record.before = WithoutMembers(record.before, excluded->second, before);
      record.after = WithoutMembers(record.after, excluded->second, after);
    }
    return visit(record);
  };
  Search search(*db_, selection, range, show);
  if (selection.key) {
    search.ByRow();
  } else if (!selection.txn.empty()) {
    search.ByTransaction();
  } else {
    search.ByZones();
  }
  return {state.expired_id, state.last_id, state.file};
}

Extent Reader::ReadExtent() {
  const State state = Open() ? State::Read(*db_) : State();
  return {state.expired_id, state.last_id, state.file};
}

bool Reader::HasTable(const std::string& table) {
  return Open() && db_->Integer("SELECT 1 FROM breaks WHERE table_name = ?", table) == 1;
}

RowState Reader::AsOf(const std::string& table, const std::string& key, int64_t time_us) {
  if (!Open()) return {.doubt = "the history has not begun"};
  const Transaction moment(*db_, Transaction::Mode::kRead);
  RowState state = RowAsOf(*db_, table, key, time_us);
  if (const auto excluded = excluded_.find(table); excluded != excluded_.end()) {
    std::string buffer;
    state.row = WithoutMembers(state.row, excluded->second, buffer);
  }
  return state;
}

Statistics Reader::Summarize(const std::string& table) {
  if (!Open()) return {};
  const Transaction moment(*db_, Transaction::Mode::kRead);
  return ReadStatistics(*db_, table);
}

std::string Place::Text() const { return fmt::format("{}@{}", id, file); }

std::optional<Place> Place::Parse(std::string_view text) {
  const size_t at = text.find('@');
  const auto id = ParseNumber<int64_t>(text.substr(0, at));
  const auto file = ParseNumber<int64_t>(at == text.npos ? "0" : text.substr(at + 1));
  if (!id || !file || *id < 0) return std::nullopt;
  return Place{*id, *file};
}

void Extent::Check(const Place& place) const {
  constexpr const char* kByTime = "ids belong to one file: go on by time, with `since`";
  const int64_t id = place.id;
  if (place.file != 0 && place.file != file) {
    throw Error(ErrorKind::kRejected, fmt::format("event {} is of another history file", id),
                kByTime);
  }
  if (id > last_id) {
    throw Error(ErrorKind::kRejected,
                fmt::format("event {} is past the end of this history, which is {}", id, last_id),
                kByTime);
  }
  if (id > 0 && id < expired_id) {
    throw Error(ErrorKind::kRejected,
                fmt::format("`keep` has removed events {} to {}", id + 1, expired_id),
                fmt::format("go on after {}, without them", expired_id));
  }
}

}  // namespace freshet::history
