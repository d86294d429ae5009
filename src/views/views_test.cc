#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "views/json.h"
#include "views/json_syntax.h"
#include "views/key_pattern.h"
#include "views/plan.h"

namespace freshet {
namespace {

rc::Gen<std::string> TextOf(const std::string& letters) {
  return rc::gen::scale(0.06, rc::gen::container<std::string>(rc::gen::elementOf(letters)));
}

bool Overlap(const char* one, const char* other) {
  const bool overlaps = KeyPattern::FromText(one).Overlaps(KeyPattern::FromText(other));
  EXPECT_EQ(overlaps, KeyPattern::FromText(other).Overlaps(KeyPattern::FromText(one)));
  return overlaps;
}

TEST(KeyPattern, KeysAndValuesAreOneToOne) {
  EXPECT_TRUE(rc::check([] {
    const auto text = *rc::gen::element<std::string>("{*}", "a:{*}:a", "{*}::{*}",
                                                     "a{*}:{*}-{*}:", "{{{*}}}:{*}");
    const KeyPattern pattern = KeyPattern::FromText(text);
    RC_ASSERT(pattern.text() == text);
    const auto count = static_cast<size_t>(std::ranges::count(text, '*'));
    const auto values = *rc::gen::container<Key>(count, TextOf("a:-%3A{}\xFF"));
    Key parsed;
    RC_ASSERT(pattern.Match(pattern.Render(values), &parsed));
    RC_ASSERT(parsed == values);

    const std::string key = *TextOf("a:-%3A25");
    if (pattern.Match(key, &parsed)) RC_ASSERT(pattern.Render(parsed) == key);
  }));
}

TEST(KeyPattern, IntegersHaveOneSpelling) {
  const KeyPattern pattern = KeyPattern::FromText("t:{#}");
  for (const char* key : {"t:0", "t:-5", "t:18446744073709551615"}) EXPECT_TRUE(pattern.Match(key));
  for (const char* key : {"t:", "t:01", "t:-0", "t:+1", "t:1abc", "t: 1"}) {
    EXPECT_FALSE(pattern.Match(key)) << key;
  }
}

TEST(KeyPattern, OverlapGoesByTheColumnsTypes) {
  EXPECT_FALSE(Overlap("orders:{#}", "orders:by_status:{*}"));
  EXPECT_TRUE(Overlap("orders:{*}", "orders:by_status:{*}"));
  EXPECT_FALSE(Overlap("a:{#}", "a:{#}:{#}"));
  EXPECT_FALSE(Overlap("a:{*}:{*}", "a:{*}:{*}:{*}"));
  EXPECT_TRUE(Overlap("{*}:x", "y:{*}"));
  EXPECT_TRUE(Overlap("t{#}", "t1{#}"));
  EXPECT_TRUE(Overlap("top", "t{*}"));
}

TEST(KeyPattern, RefusesTemplatesThatCannotBeParsedBack) {
  for (const char* text : {"a:{", "a:}", "a:{}", "{a{b}}", "{*}{*}", "{*}2{*}"}) {
    EXPECT_THROW(KeyPattern::FromText(text), Error) << text;
  }
}

TEST(JsonSyntax, IsTheGrammarAndNoMore) {
  for (const char* text :
       {"1e999", "-0.0E+1", R"("\ud800\n")", " [ [], {\"a\" : [null]} ] ", "{}"}) {
    EXPECT_TRUE(json::IsDocument(text)) << text;
  }
  for (const char* text : {"", "01", "1.", "NaN", "1,2", "1],[2", "[1,]", "{\"a\"}", "{1:2}", "[}",
                           "\"a", R"("\x")", R"("\u12")", "\"\t\"", "[1 2]", "{\"a\":1,}", "nul"}) {
    EXPECT_FALSE(json::IsDocument(text)) << text;
  }
  EXPECT_TRUE(json::IsDocument(std::string(100'000, '[') + std::string(100'000, ']')));
}

Plan PlanFor(const std::string& keys) {
  TableSchema table{.name = "t", .key = {0}};
  for (const auto& [name, kind] :
       std::vector<std::pair<std::string, ValueKind>>{{"id", ValueKind::kInteger},
                                                      {"te\"xt", ValueKind::kText},
                                                      {"price", ValueKind::kNumber},
                                                      {"on", ValueKind::kBool},
                                                      {"doc", ValueKind::kJson},
                                                      {"blob", ValueKind::kBinary}}) {
    table.columns.push_back({.name = name, .kind = kind});
  }
  return MakePlan(ParseConfig("source: mysql://h/d\nredis: h\nkeys: " + keys, "f"), {table});
}

TEST(Json, KeepsEveryDigitAndNeverLetsTextOut) {
  const Plan plan = PlanFor("[{table: t, as: json}]");
  const auto render = [&](const std::vector<Cell>& row) {
    std::string out;
    plan.views.at(0).AppendJson(row.data(), out);
    return out;
  };
  EXPECT_EQ(render({Cell("18446744073709551615"), Cell("a\"\\\n\x01é"), Cell("1.10"), Cell("t"),
                    Cell(" {\"n\": 1e999} "), Cell("\xFF")}),
            R"({"id":18446744073709551615,"te\"xt":"a\"\\\n\u0001é","price":1.10,"on":true,)"
            R"("doc":{"n": 1e999},"blob":"/w=="})");
  EXPECT_EQ(render({Cell("1"), Cell::Null(), Cell("NaN"), Cell("f"), Cell("1,\"id\":2"), Cell("")}),
            R"({"id":1,"te\"xt":null,"price":"NaN","on":false,"doc":"1,\"id\":2","blob":""})");
}

TEST(Json, EscapesEachByteTheSameWhereverItStands) {
  for (int code = 0; code < 256; ++code) {
    const std::string byte(1, static_cast<char>(code));
    const std::string alone = json::Quoted(byte);
    ASSERT_EQ(alone.size() > 3, code < 0x20 || code == '"' || code == '\\') << code;
    for (size_t at = 0; at < 40; ++at) {
      const std::string text = std::string(40, 'a').insert(at, byte);
      ASSERT_EQ(json::Quoted(text),
                json::Quoted(std::string(40, 'a')).insert(at + 1, alone, 1, alone.size() - 2));
    }
  }
}

TEST(Json, ParsesBackWhatItRenders) {
  const Plan plan = PlanFor("[{table: t, as: json}]");
  const View& view = plan.views.at(0);
  EXPECT_TRUE(rc::check([&](int64_t number, const std::string& bytes) {
    const std::string id = std::to_string(number);
    const std::string text = *TextOf(std::string("a\"\\/\n\x1F\0", 7));
    const std::vector<Cell> row{
        Cell(id), Cell(text), Cell("-0.50"), Cell("f"), Cell("[1, {\"a\":2}]"), Cell(bytes)};
    std::string rendered;
    view.AppendJson(row.data(), rendered);
    Arena arena;
    std::vector<Cell> parsed(row.size());
    json::ParseObject(rendered, *view.schema, view.columns, arena, parsed.data());
    RC_ASSERT((parsed == row));
  }));
}

TEST(Json, BinaryIsWholeBase64OrRefused) {
  const TableSchema table{.columns = {{"b", ValueKind::kBinary}}};
  Arena arena;
  const auto parse = [&](const std::string& base64) {
    Cell cell;
    json::ParseObject(R"({"b":)" + json::Quoted(base64) + "}", table, ColumnIds{0}, arena, &cell);
    return cell.text();
  };
  EXPECT_EQ(parse(""), "");
  EXPECT_EQ(parse("YQ=="), "a");
  EXPECT_EQ(parse("YWI="), "ab");
  EXPECT_EQ(parse("YWJj"), "abc");
  for (const char* text : {"YWI=\n", "YWI= ", "YW=j", "YQ=", "YWI", "Y===", "YWJj    ", "YW!j"}) {
    EXPECT_THROW(parse(text), Error) << text;
  }
}

TEST(Plan, ReadsOnlyTheColumnsInUse) {
  const Plan plan = PlanFor("[{table: t, columns: [doc], where: {price: 1.5, on: yes}}]");
  const View& view = plan.views.at(0);
  ASSERT_EQ(view.schema->columns.size(), 4);
  const auto holds = [&](const char* price, const char* on) {
    return view.Holds(std::vector{Cell("1"), Cell(price), Cell(on), Cell("{}")}.data());
  };
  EXPECT_TRUE(holds("1.500", "t"));
  EXPECT_FALSE(holds("15", "t"));
  EXPECT_FALSE(holds("1.5", "f"));
}

TEST(Plan, OnlyWhatShapesTheKeysChangesADefinition) {
  const auto definition = [](const std::string& options) {
    return PlanFor("[{table: t, " + options + "}]").views.at(0).definition;
  };
  // It is stored: a new value here would rebuild every entry of every user.
  EXPECT_EQ(definition("as: hash"), "5dda20da11af12d6");
  EXPECT_EQ(definition("as: hash"), definition("write: through, adopt: true, consistency: strong"));
  for (const char* options : {"as: json", "columns: [id]", "where: {on: true}", "ttl: 1s"}) {
    EXPECT_NE(definition("as: hash"), definition(options)) << options;
  }
}

}  // namespace
}  // namespace freshet
