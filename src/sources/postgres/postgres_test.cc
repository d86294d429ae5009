#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sources/postgres/decoder.h"
#include "sources/postgres/errors.h"
#include "sources/postgres/gate.h"
#include "sources/postgres/publication.h"
#include "sources/postgres/sample_stream.h"
#include "sources/postgres/values.h"

namespace freshet::postgres::sample {
namespace {

using Lines = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

template <typename Call>
std::optional<ErrorKind> KindThrownBy(Call call) {
  try {
    call();
    return std::nullopt;
  } catch (const Error& error) {
    return error.kind();
  }
}

// A decoder, and all that it has given.
struct Stream {
  explicit Stream(TableList followed, const LogPlace& from = {.lsn = 100}, Lsn confirmed = 100)
      : tables(std::move(followed)), decoder(tables, from, confirmed) {}

  void Feed(const Lines& messages) {
    for (const std::string& message : messages) decoder.Decode(message, batch);
  }

  std::string ShowRow(Row row, uint32_t table) const {
    std::string text;
    for (size_t i = 0; row != nullptr && i < tables[table]->columns.size(); ++i) {
      const char* const hole = row[i].is_unchanged() ? "=" : "?";
      text += i == 0 ? " " : ",";
      text += row[i].has_value() ? row[i].text() : row[i].is_null() ? "null" : hole;
    }
    return text;
  }

  Lines Changes() const {
    constexpr std::array kOps{"insert", "update", "delete", "reread", "reset"};
    Lines lines;
    for (const Change& change : batch.changes) {
      lines.push_back(tables[change.table]->name + " " + kOps.at(static_cast<size_t>(change.op)) +
                      ShowRow(change.before, change.table) + ShowRow(change.after, change.table));
    }
    return lines;
  }

  TableList tables;
  Decoder decoder;
  Batch batch;
};

std::string InsertRow(const std::string& id) {
  return RowChange('I', Tuple('N', {Value(id), Value("a"), "n"}));
}

Lines DecodeRows(const Relation& relation, const Lines& messages) {
  Stream stream(Tables({relation}));
  stream.Feed({Begin(200), Describe(relation)});
  stream.Feed(messages);
  return stream.Changes();
}

TEST(PgDecoder, GivesOnlyTheKeyOfAnOldRowByDefault) {
  EXPECT_THAT(
      DecodeRows(Table(), {RowChange('I', Tuple('N', {Value("1"), Value("a"), Value("\\x6869")})),
                           RowChange('U', Tuple('N', {Value("1"), "u", "n"})),
                           RowChange('U', Tuple('K', {Value("1"), "n", "n"}) +
                                              Tuple('N', {Value("2"), Value("b"), "u"})),
                           RowChange('D', Tuple('K', {Value("2"), "n", "n"})),
                           Data('T', Int(1, 4) + '\0' + Int(kOid, 4))}),
      ElementsAre("t insert 1,a,hi,?", "t update 1,?,?,? 1,=,null,=", "t update 1,?,?,? 2,b,=,?",
                  "t delete 2,?,?,?", "t reset"));
}

TEST(PgDecoder, TakesUnchangedValuesFromTheOldRow) {
  Relation full = Table();
  full.identity = 'f';
  EXPECT_THAT(DecodeRows(full, {RowChange('U', Tuple('O', {Value("1"), Value("big"), "n"}) +
                                                   Tuple('N', {"u", "u", Value("\\x")}))}),
              ElementsAre("t update 1,big,null,? 1,big,,?"));
}

TEST(PgDecoder, RereadsAVacatedKeyThatAnotherRowMayHold) {
  Relation deferred = Table();
  deferred.identity = 'f';
  deferred.indexes[0].immediate = false;
  const std::string old_row = Tuple('O', {Value("1"), Value("a"), "n"});
  EXPECT_THAT(DecodeRows(deferred, {RowChange('U', old_row + Tuple('N', {Value("2"), "u", "n"})),
                                    RowChange('D', old_row)}),
              ElementsAre("t reread 1,?,?,?", "t insert 2,a,null,?", "t reread 1,?,?,?"));
}

TEST(PgDecoder, KeepsTheInputsOfAGeneratedColumnThatANarrowTableLacks) {
  const TableSchema narrow = Tables({Table()})[0]->Narrow({true, false, false, true});
  Stream stream({std::make_shared<const TableSchema>(narrow)});
  stream.Feed({Begin(200), Describe(Table()), InsertRow("1")});
  EXPECT_THAT(stream.Changes(), ElementsAre("t insert 1,?"));
  ASSERT_EQ(stream.decoder.missing().size(), 1U);
  const MissingCell& missing = stream.decoder.missing()[0];
  EXPECT_EQ(missing.row[missing.formula->inputs.at(0)].text(), "a");
}

TEST(PgDecoder, LeadsAChildsRowsIntoItselfAndItsParent) {
  Relation parent = Table();
  Relation child = Table();
  child.oid = kOid + 1;
  child.name = "u";
  std::swap(child.attributes[0], child.attributes[1]);
  parent.children = {child.oid};
  Stream stream(Tables({parent, child}));
  stream.Feed({Begin(200), Describe(child),
               RowChange('I', Tuple('N', {Value("a"), Value("1"), "n"}), child.oid)});
  EXPECT_THAT(stream.Changes(), ElementsAre("t insert 1,a,null,?", "u insert a,1,null,?"));
}

TEST(PgDecoder, ResetsOnceInEachTransactionWhoseRowsDoNotFit) {
  Relation retyped = Table();
  retyped.attributes[1].type = kInt;
  Stream stream(Tables({Table()}));
  stream.Feed({Begin(200), Describe(retyped), InsertRow("1"), InsertRow("2"), Commit(200),
               Begin(300), InsertRow("3"), Describe(Table()), InsertRow("4"), Commit(300)});
  EXPECT_THAT(stream.Changes(), ElementsAre("t reset", "t reset", "t insert 4,a,null,?"));
  EXPECT_TRUE(stream.batch.catalog_changed);
}

TEST(PgDecoder, MovesOnKeepalivesOnlyBetweenTransactionsAndNeverBack) {
  Stream stream(Tables({Table()}));
  stream.Feed({Keepalive(150), Keepalive(120), Begin(200), Keepalive(190)});
  EXPECT_EQ(stream.decoder.place().lsn, 150U);
  stream.Feed({Commit(200)});
  EXPECT_EQ(stream.decoder.place().lsn, 210U);
  EXPECT_THAT(stream.decoder.xids(), IsEmpty());
}

constexpr LogPlace kResumed{.lsn = 250, .last = {200, 1}};

TEST(PgDecoder, SkipsWhatItReplaysToProveTheHistory) {
  Stream stream(Tables({Table()}), kResumed, 100);
  stream.Feed(
      {Begin(200), Describe(Table()), InsertRow("1"), Commit(200), Begin(220), Commit(220)});
  EXPECT_FALSE(stream.decoder.proven());
  stream.Feed({Begin(250, 9), InsertRow("2"), Commit(250)});
  EXPECT_THAT(stream.Changes(), ElementsAre("t insert 2,a,null,?"));
  EXPECT_THAT(stream.decoder.xids(), ElementsAre(9));
  EXPECT_EQ(stream.decoder.place(), (LogPlace{.lsn = 260, .last = {250, 1}}));
}

TEST(PgDecoder, RefusesAnotherHistory) {
  const auto outcome = [](Lsn confirmed, const Lines& messages) {
    return KindThrownBy([&] {
      Stream stream(Tables({Table()}), kResumed, confirmed);
      stream.Feed(messages);
      stream.Feed({Keepalive(400)});
    });
  };
  EXPECT_EQ(outcome(210, {}), std::nullopt);
  EXPECT_EQ(outcome(251, {}), ErrorKind::kLogLost);
  EXPECT_EQ(outcome(100, {}), ErrorKind::kLogLost);
  EXPECT_EQ(outcome(100, {Begin(200, 7, 2), InsertRow("1"), Commit(200)}), ErrorKind::kLogLost);
  EXPECT_EQ(outcome(210, {Begin(230), InsertRow("1"), Commit(230)}), ErrorKind::kLogLost);
}

TEST(PgDecoder, RefusesEveryMessageThatIsCutShort) {
  const Lines messages = {Keepalive(150), Begin(200), Describe(Table()), InsertRow("1"),
                          RowChange('U', Tuple('K', {Value("1"), "n", "n"}) +
                                             Tuple('N', {Value("2"), "u", Value("\\x00")}))};
  for (auto cut = messages.begin(); cut != messages.end(); ++cut) {
    for (size_t size = 0; size < cut->size(); ++size) {
      Stream stream(Tables({Table()}));
      stream.Feed({messages.begin(), cut});
      EXPECT_EQ(KindThrownBy([&] { stream.Feed({cut->substr(0, size)}); }), ErrorKind::kCorrupt);
    }
  }
}

TEST(PgDecoder, RefusesWhatItDoesNotKnow) {
  for (const std::string& message :
       {Data('S', ""), Begin(300), Commit(300), RowChange('I', Tuple('N', {}), kOid + 1),
        RowChange('I', Tuple('N', {Value("1")})), RowChange('D', Tuple('N', {"n", "n", "n"})),
        RowChange('I', Tuple('N', {Value("1"), "t" + Int(UINT32_MAX, 4), "n"})),
        RowChange('I', Tuple('N', {Value("1"), "n", Value("\\x0g")}))}) {
    EXPECT_EQ(KindThrownBy([&] { DecodeRows(Table(), {message}); }), ErrorKind::kCorrupt);
  }
}

std::string CopyEscaped(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    const size_t special = std::string_view("\\\b\f\n\r\t\v").find(byte);
    if (special != std::string_view::npos) escaped += '\\';
    escaped += special == std::string_view::npos ? byte : std::string_view("\\bfnrtv")[special];
  }
  return escaped;
}

TEST(PgValues, AreTheSameByLogAndByCopy) {
  EXPECT_TRUE(rc::check([](const std::string& start, const std::vector<uint8_t>& bytes) {
    const std::string text = start + "\\N\t";
    const std::string blob(bytes.begin(), bytes.end());
    Stream stream(Tables({Table()}));
    stream.Feed({Begin(200), Describe(Table()),
                 RowChange('I', Tuple('N', {Value("1"), Value(text), Value(EncodeBytea(blob))}))});
    const Row logged = stream.batch.changes.at(0).after;
    RC_ASSERT(logged[1].text() == text && logged[2].text() == blob);

    const std::array kinds{ValueKind::kText, ValueKind::kText, ValueKind::kBinary};
    const Row copied =
        DecodeCopyLine("\\N\t" + CopyEscaped(text) + "\t" + CopyEscaped(EncodeBytea(blob)) + "\n",
                       kinds, stream.batch.arena);
    RC_ASSERT(copied[0].is_null() && copied[1].text() == text && copied[2].text() == blob);
  }));
}

TEST(PgPosition, SurvivesBeingStored) {
  EXPECT_TRUE(rc::check([](uint64_t system, uint32_t publication, Lsn lsn, Lsn last, uint64_t us) {
    const LogPlace place{system, publication, lsn | 1U, {last, us}};
    RC_ASSERT(LogPlace::Parse(LogPosition(place).Serialize()) == place);
  }));
  EXPECT_EQ(KindThrownBy([] { LogPlace::Parse("mysql1:0-1-5"); }), ErrorKind::kLogLost);
}

TEST(PgPosition, CoversNothingUntilProven) {
  const LogPosition barrier({.lsn = 5});
  EXPECT_TRUE(LogPosition({.lsn = 5}).Covers(barrier));
  EXPECT_FALSE(LogPosition({.lsn = 4}).Covers(barrier));
  EXPECT_FALSE(LogPosition({.lsn = 9}, false).Covers(barrier));
}

TEST(PgSnapshot, PlacesIdsWithoutAnEpochAcrossTheWrap) {
  const Snapshot snapshot("4294967290:4294967301:4294967290,4294967299");
  for (const uint32_t seen : {4294967289U, 4294967295U, 4U}) EXPECT_TRUE(snapshot.Sees(seen));
  for (const uint32_t unseen : {4294967290U, 3U, 5U, 900U}) EXPECT_FALSE(snapshot.Sees(unseen));
  EXPECT_EQ(KindThrownBy([] { return Snapshot("12"); }), ErrorKind::kCorrupt);
}

TEST(PgGate, KnowsWhichStandbyNamesMatchIt) {
  for (const char* names : {"*", "Freshet", "ANY 1 (a,\"freshet\")", "FIRST 2(a, *)"}) {
    EXPECT_TRUE(FindStandbyConflict(names, "freshet")) << names;
  }
  for (const char* names : {"", "freshet2", "ANY 1 (a, \"my freshet\")"}) {
    EXPECT_FALSE(FindStandbyConflict(names, "freshet")) << names;
  }
}

TEST(PgNames, FitASlotAndStayApart) {
  EXPECT_EQ(ObjectName("shop_redis"), "freshet_shop_redis");
  EXPECT_TRUE(rc::check([](const std::string& pipeline) {
    const std::string name = ObjectName(pipeline);
    RC_ASSERT(name.size() + std::string_view("_4294967295").size() <= 63U);
    RC_ASSERT(name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos);
    RC_ASSERT(ObjectName(pipeline + "A") != ObjectName(pipeline + "a"));
  }));
}

TEST(PgErrors, LeaveOutMessagesThatQuoteValues) {
  EXPECT_THAT(StatementError("22P02", "invalid input: \"secret\"").Describe(),
              Not(HasSubstr("secret")));
  EXPECT_EQ(StatementError("55P03", "lock timeout").kind(), ErrorKind::kBusy);
  EXPECT_EQ(StatementError("57P01", "shutting down").kind(), ErrorKind::kUnavailable);
}

}  // namespace
}  // namespace freshet::postgres::sample
