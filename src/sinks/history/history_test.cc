#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <random>

#include "core/text.h"
#include "core/time.h"
#include "sinks/history/erase.h"
#include "sinks/history/reader.h"
#include "sinks/history/row_json.h"
#include "sinks/history/text.h"
#include "sinks/history/writer.h"

namespace freshet::history {
namespace {

using Kind = Writes::Step::Kind;
using testing::HasSubstr;
using testing::Not;

class HistoryTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  void Add(Record record, Kind kind = Kind::kEvent) {
    if (record.table.empty()) record.table = "t";
    const bool is_draft =
        fmt::format("{}{}", record.before, record.after).find('?') != std::string::npos;
    for (auto* text : {&record.key, &record.old_key, &record.txn, &record.before, &record.after}) {
      *text = writes.arena.Copy(*text);
    }
    writes.has_drafts |= is_draft;
    writes.steps.push_back({kind, is_draft, record});
  }

  void Put(Operation op, std::string_view key, int64_t time_us, std::string_view after) {
    Add({.key = key, .op = op, .time_us = time_us, .after = after});
  }

  void Commit() {
    const std::string next = RandomToken();
    writer->Commit(part, writes, next);
    part.checkpoint = next;
    writes.Clear();
  }

  void ExpireBefore(int64_t time_us) {
    const auto db = OpenExisting(path);
    Transaction transaction(*db, Transaction::Mode::kWrite);
    State state = State::Read(*db);
    Expire(*db, state, time_us, kLatest);
    state.Write(*db);
    transaction.Commit();
  }

  std::vector<std::string> Lines(const Selection& selection, const Range& range = {}) {
    std::vector<std::string> lines;
    reader.Read(selection, range, [&](const Record& record) {
      AppendJson(record, lines.emplace_back());
      return true;
    });
    return lines;
  }

  // The row, with a question mark if it is in doubt.
  std::string AsOf(const std::string& key, int64_t time_us) {
    const RowState state = reader.AsOf("t", key, time_us);
    return state.row + (state.doubt.empty() ? "" : "?");
  }

  const std::string folder = testing::TempDir() + "freshet-history-" + RandomToken();
  const std::string path = folder + "/history.sqlite";
  const std::shared_ptr<Writer> writer = Writer::For(path);
  Writer::Part part;
  Writes writes{.tables = {{"t", "u"}}};
  Reader reader{path, {}};
};

// Random changes to two tables, written with holes, beside a plain list of what they were.
class ModelTest : public HistoryTest, public testing::WithParamInterface<int> {
 protected:
  using Rows = std::map<std::pair<std::string_view, std::string>, std::string>;

  int64_t Below(int64_t end) { return static_cast<int64_t>(random() % end); }
  std::string_view AnyTable() { return Below(20) == 0 ? "u" : "t"; }
  std::string AnyKey() { return std::to_string(Below(GetParam())); }

  void Change() {
    const auto id = std::ssize(events) + 1;
    Record event{.id = id, .table = AnyTable(), .key = arena.Copy(AnyKey()), .time_us = now_us};
    event.txn = arena.Copy(fmt::format("x{}", now_us));
    const auto old = rows.extract({event.table, std::string(event.key)});
    event.before = arena.Copy(old ? old.mapped() : "");
    event.op = old ? Operation::kUpdate : Operation::kInsert;
    std::string_view big = arena.Copy(fmt::format(R"({{"a":["}},\"{}"]}})", id));
    if (old) big = event.before.substr(7, event.before.rfind(',') - 7);
    if (const std::string other = AnyKey();
        Below(9) == 0 && old && other != event.key && !rows.contains({event.table, other})) {
      event.moved = true;
      event.old_key = std::exchange(event.key, arena.Copy(other));
    } else if (old && Below(5) == 0) {
      event.op = Operation::kDelete;
    }
    if (event.op != Operation::kDelete) {
      event.after = arena.Copy(fmt::format(R"({{"big":{},"n":{}}})", big, id));
      rows[{event.table, std::string(event.key)}] = event.after;
    }
    events.push_back(event);
    const std::string draft = fmt::format(R"({{"big":?,"n":{}}})", id);
    if (old) event.before = R"({"big":?,"n":?})";
    if (event.op == Operation::kUpdate) event.after = draft;
    Add(event);
  }

  void Truncate() {
    events.push_back({.id = std::ssize(events) + 1,
                      .table = AnyTable(),
                      .op = Operation::kTruncate,
                      .time_us = now_us});
    std::erase_if(rows, [&](const auto& row) { return row.first.first == events.back().table; });
    Add(events.back());
  }

  void CheckSelection(int64_t horizon_us) {
    Selection selection;
    if (Below(2) == 0) selection.table = AnyTable();
    if (!selection.table.empty() && Below(2) == 0) selection.key = AnyKey();
    if (Below(3) == 0) selection.ops = Below(64);
    if (Below(4) == 0) selection.txn = fmt::format("x{}", Below(now_us));
    if (Below(2) == 0) selection.since_us = Below(now_us);
    if (Below(2) == 0) selection.until_us = Below(now_us);
    const Range range{Below(std::ssize(events)) / 2, Below(3 * std::ssize(events)), Below(2) == 0};
    std::vector<std::string> expected;
    for (const Record& event : events) {
      if (event.id <= range.after || event.id >= range.before) continue;
      if (event.time_us < horizon_us || !selection.Accepts(event)) continue;
      AppendJson(event, expected.emplace_back());
    }
    if (range.newest_first) std::ranges::reverse(expected);
    ASSERT_EQ(Lines(selection, range), expected);
  }

  void CheckAsOf(int64_t horizon_us) {
    const std::string key = AnyKey();
    const int64_t time_us = horizon_us + Below(now_us - horizon_us + 1);
    std::string_view expected;
    for (const Record& event : events) {
      if (event.time_us > time_us || event.table != "t") continue;
      if (event.Concerns("t", key) || !event.has_key()) expected = event.Leaves(key);
    }
    ASSERT_EQ(AsOf(key, time_us), expected) << key << " at " << time_us;
  }

  void CheckStatistics(int64_t horizon_us) {
    std::map<std::string_view, int64_t> transactions;
    int64_t deletes = 0;
    for (const Record& event : events) {
      if (event.time_us < horizon_us) continue;
      if (!event.txn.empty()) ++transactions[event.txn];
      if (event.table == "t" && event.op == Operation::kDelete) ++deletes;
    }
    std::vector<int64_t> sizes;
    sizes.reserve(transactions.size());
    for (const auto& [txn, size] : transactions) sizes.push_back(size);
    std::ranges::sort(sizes);
    const Statistics statistics = reader.Summarize("t");
    EXPECT_EQ(statistics.tables.at(0).events.at(static_cast<size_t>(Operation::kDelete)), deletes);
    EXPECT_EQ(statistics.Transactions(), sizes.size());
    EXPECT_EQ(statistics.Decile(0), sizes.front());
    EXPECT_EQ(statistics.Decile(5), sizes[(sizes.size() - 1) / 2]);
    EXPECT_EQ(statistics.Decile(10), sizes.back());
    const auto multi_row = sizes.end() - std::ranges::upper_bound(sizes, 1);
    EXPECT_DOUBLE_EQ(statistics.MultiRowShare(), 1.0 * multi_row / sizes.size());
  }

  std::mt19937_64 random{static_cast<uint64_t>(GetParam())};
  Arena arena;
  std::vector<Record> events;
  Rows rows;
  int64_t now_us = 1;
};

TEST_P(ModelTest, ReadsAgreeWithTheModelAsEventsComeAndExpire) {
  int64_t horizon_us = 0;
  for (const Kind kind : {Kind::kBeginSnapshot, Kind::kEndSnapshot}) Add({}, kind);
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 6000; ++i) {
      if (Below(3) == 0) ++now_us;
      if (Below(3000) == 0) Truncate();
      if (Below(1000) == 0) Commit();
      Change();
    }
    Commit();
    if (round > 0) ExpireBefore(horizon_us = now_us / 3);
    CheckStatistics(horizon_us);
    for (int i = 0; i < 25; ++i) {
      CheckSelection(horizon_us);
      CheckAsOf(horizon_us);
    }
  }
  EXPECT_GT(OpenExisting(path)->Integer("SELECT count(*) FROM keys"), 0);
  EXPECT_THROW(AsOf("1", horizon_us / 2), Error);
  EXPECT_THROW(reader.ReadExtent().Check({1}), Error);
}

INSTANTIATE_TEST_SUITE_P(Keys, ModelTest, testing::Values(7, 2000));

TEST_F(HistoryTest, AsOfAcrossAGapAndItsSnapshot) {
  for (const char* key : {"kept", "lost"}) Put(Operation::kInsert, key, 10, R"({"v":1})");
  Add({.op = Operation::kGap, .time_us = 20});
  Add({.time_us = 20}, Kind::kBeginSnapshot);
  Commit();
  EXPECT_EQ(AsOf("kept", 10), R"({"v":1})");
  EXPECT_EQ(AsOf("kept", 15), R"({"v":1}?)");
  EXPECT_EQ(AsOf("lost", 21), R"({"v":1}?)");

  Put(Operation::kSnapshot, "kept", 30, R"({"v":2})");
  Add({}, Kind::kEndSnapshot);
  Put(Operation::kInsert, "new", 40, R"({"v":3})");
  Commit();
  EXPECT_EQ(AsOf("lost", 15), R"({"v":1}?)");
  for (const int64_t time_us : {21, 35}) {
    if (time_us == 35) ExpireBefore(time_us);
    EXPECT_EQ(AsOf("kept", time_us), R"({"v":2})");
    EXPECT_EQ(AsOf("lost", time_us), "");
    EXPECT_EQ(AsOf("new", time_us), "");
  }
  EXPECT_EQ(OpenExisting(path)->Integer("SELECT count(*) FROM baseline"), 1);
}

TEST_F(HistoryTest, ASnapshotThatAGapCutsShortSettlesNothing) {
  Put(Operation::kInsert, "1", 10, R"({"v":1})");
  Add({.time_us = 20}, Kind::kBeginSnapshot);
  Add({.op = Operation::kGap, .time_us = 30});
  Add({}, Kind::kEndSnapshot);
  Commit();
  EXPECT_EQ(AsOf("1", 40), R"({"v":1}?)");
}

TEST_F(HistoryTest, HolesAreNotFilledFromBeforeAGap) {
  for (const bool commits : {false, true}) {
    Put(Operation::kInsert, "1", 10, R"({"id":1,"v":1})");
    if (commits) Commit();
    Add({.op = Operation::kGap});
    Add({.key = "1", .op = Operation::kDelete, .before = R"({"id":1,"v":?})"});
    Commit();
    EXPECT_THAT(Lines({}).back(), HasSubstr(R"("before":{"id":1},)"));
  }
}

TEST_F(HistoryTest, ForgettingOneKeyLeavesTheOtherHalfOfAKeyChange) {
  Put(Operation::kInsert, "1", 10, R"({"v":"first"})");
  Add({.key = "2",
       .old_key = "1",
       .moved = true,
       .op = Operation::kUpdate,
       .txn = "x",
       .time_us = 20,
       .before = R"({"v":"first"})",
       .after = R"({"v":"second"})"});
  Commit();
  EXPECT_THAT(Forget(path, "t", "2").other_keys, testing::ElementsAre("1"));
  EXPECT_EQ(AsOf("1", 15), R"({"v":"first"})");
  EXPECT_EQ(AsOf("1", 25), "");
  EXPECT_THAT(Lines({.txn = "x"}), testing::ElementsAre(HasSubstr(R"("key":"1","op":"delete")")));
  EXPECT_THAT(StatisticsJson(reader.Summarize("")), HasSubstr(R"("update":0,"delete":1)"));
  EXPECT_THAT(ReadFile(path) + ReadFile(path + "-wal"), Not(HasSubstr("second")));
}

TEST_F(HistoryTest, ACommitNeedsItsOwnLastCheckpoint) {
  Commit();
  const Writer::Part deposed = part;
  Commit();
  Put(Operation::kInsert, "1", 10, "{}");
  const auto refuses = [](ErrorKind kind) {
    return testing::Throws<Error>(testing::Property(&Error::kind, kind));
  };
  EXPECT_THAT([&] { writer->Commit(deposed, writes, "late"); }, refuses(ErrorKind::kFenced));
  EXPECT_EQ(reader.ReadExtent().last_id, 0);
  writer->Commit({.name = "topic:1"}, writes, "another part's");
  Commit();
  EXPECT_EQ(reader.ReadExtent().last_id, 2);
  std::filesystem::remove(path);
  EXPECT_THAT([&] { writer->Probe(part); }, refuses(ErrorKind::kSinkLost));
}

TEST(HistoryTextTest, Times) {
  const int64_t time_us = ParseTime("2027-01-02T11:53:00Z");
  EXPECT_EQ(TimeText(time_us + 1), "2027-01-02T11:53:00.000001Z");
  for (const char* same :
       {"2027-01-02 11:53", "2027-01-02T13:23:00+01:30", "2027-01-02 06:53:00-05",
        "2027-01-02T12:53:00 0100", "2027-01-02T11:53:00.000000999Z"}) {
    EXPECT_EQ(ParseTime(same), time_us) << same;
  }
  EXPECT_EQ(TimeText(ParseTime("2027-01-02")), "2027-01-02T00:00:00.000000Z");
  EXPECT_NEAR(NowUs() - ParseTime("2h"), 7.2e9, 6e7);
  for (const char* bad : {"", "soon", "2027-02-30", "2027-01-02T11:53:00+25:00", "12"}) {
    EXPECT_THROW(ParseTime(bad), Error) << bad;
  }
}

TEST(HistoryTextTest, NothingSteersATerminal) {
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(TerminalSafe("é日本\x1b[2J\xc2\x9b\xe2\x80\xae\x7f\xff\xc0\x9b"),
            R"(é日本\u001b[2J\u009b\u202e\u007f\ufffd\ufffd\ufffd)");
}

TEST(HistoryTextTest, KeysAreText) {
  const std::map<std::string, std::string> cases{{"é:1", "é:1"},
                                                 {"", "\\x"},
                                                 {"\xff", "\\xff"},
                                                 {"\\xff", "\\x5c786666"},
                                                 {{'a', '\0'}, "\\x6100"}};
  for (const auto& [key, expected] : cases) {
    std::string text = key;
    MakeKeyText(text);
    EXPECT_EQ(text, expected);
  }
}

TEST(HistoryTextTest, DraftsFollowColumnsByName) {
  std::string row;
  CompleteDraft(R"({"b\"":?,"new":?,"a":?,"q":"?"})", R"({"a":[1,{"x":":"}],"gone":0,"b\"":"\\"})",
                row);
  EXPECT_EQ(row, R"({"b\"":"\\","a":[1,{"x":":"}],"q":"?"})");
}

}  // namespace
}  // namespace freshet::history
