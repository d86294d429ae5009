#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <set>

#include "core/text.h"
#include "sources/mysql/gtid.h"
#include "sources/mysql/information_schema.h"
#include "sources/mysql/json_binary.h"
#include "sources/mysql/json_diff.h"
#include "sources/mysql/literal.h"
#include "sources/mysql/number_text.h"
#include "sources/mysql/test_log.h"
#include "sources/mysql/time_text.h"

namespace freshet::mysql::test {
namespace {

std::string Printed(const Field& field, std::string_view hex) {
  Arena arena;
  return std::string(FieldPrinter().Print(field, FromHex(hex), arena));
}

template <typename Real>
std::string RealText(Real value) {
  std::array<char, kMaxScalarChars> text{};
  return {text.data(), WriteReal(value, text.data())};
}

std::string JsonText(std::string_view hex) {
  std::string text;
  JsonValue::Parse(FromHex(hex)).Print(text);
  return text;
}

TEST(Numbers, DecimalsKeepTheirScale) {
  const Field wide{.type = Type::kDecimal, .precision = 14, .scale = 4};
  EXPECT_EQ(Printed(wide, "81 0dfb38d2 04d2"), "1234567890.1234");
  EXPECT_EQ(Printed(wide, "7e f204c72d fb2d"), "-1234567890.1234");
  EXPECT_EQ(Printed(wide, "80 00000000 0001"), "0.0001");
  EXPECT_EQ(Printed({.type = Type::kDecimal, .precision = 2, .scale = 2}, "7e"), "-0.01");
  EXPECT_THROW(Printed(wide, "80 7fffffff 0000"), Error);
}

TEST(Numbers, RealsAreLaidOutAsTheServerDoes) {
  EXPECT_EQ(RealText(0.7F), "0.7");
  EXPECT_EQ(RealText(1e14), "100000000000000");
  EXPECT_EQ(RealText(1e15), "1e15");
  EXPECT_EQ(RealText(1234567890123456.8), "1234567890123456.8");
  EXPECT_EQ(RealText(1e-15), "0.000000000000001");
  EXPECT_EQ(RealText(-1.5e-16), "-1.5e-16");
  EXPECT_EQ(RealText(0.0), "0");
}

TEST(Numbers, RealsReadBack) {
  EXPECT_TRUE(rc::check([] {
    const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<uint64_t>());
    const auto wide = std::bit_cast<double>(bits);
    const auto narrow = std::bit_cast<float>(static_cast<uint32_t>(bits));
    RC_PRE(std::isfinite(wide) && std::isfinite(narrow));
    RC_ASSERT(ParseNumber<double>(RealText(wide)) == wide);
    RC_ASSERT(ParseNumber<float>(RealText(narrow)) == narrow);
  }));
}

TEST(Times, KeepSignsFractionsAndZeros) {
  EXPECT_EQ(Printed({.type = Type::kTime, .scale = 2}, "7fffff ff"), "-00:00:00.01");
  EXPECT_EQ(Printed({.type = Type::kTime}, "b46efb"), "838:59:59");
  EXPECT_EQ(Printed({.type = Type::kDateTime}, "8000000000"), "0000-00-00 00:00:00");
  EXPECT_EQ(Printed({.type = Type::kTimestamp}, "00000000"), "0000-00-00 00:00:00");
  EXPECT_EQ(Printed({.type = Type::kTimestamp, .scale = 3}, "7fffffff 270e"),
            "2038-01-19 03:14:07.999");
  EXPECT_EQ(Printed({.type = Type::kYear, .precision = 4}, "00"), "0000");
}

TEST(Addresses, GetTheirZerosBack) {
  EXPECT_EQ(Printed({.type = Type::kInet6}, "20010db8"), "2001:db8::");
  EXPECT_EQ(Printed({.type = Type::kInet6}, "00000000000000000000ffff01020304"), "::ffff:1.2.3.4");
  EXPECT_EQ(Printed({.type = Type::kInet4}, "c00002"), "192.0.2.0");
  EXPECT_EQ(Printed({.type = Type::kUuid}, "0a1b"), "0a1b0000-0000-0000-0000-000000000000");
}

TEST(Charsets, AskOncePerPage) {
  int asked = 0;
  Charset gbk("gbk", [&](std::span<const std::string> characters) {
    ++asked;
    std::vector<std::string> names;
    for (const std::string& character : characters) names.push_back("<" + Hex(character) + ">");
    return names;
  });
  std::string scratch;
  EXPECT_EQ(gbk.ToUtf8("plain", scratch), "plain");
  EXPECT_EQ(asked, 0);
  EXPECT_EQ(gbk.ToUtf8(FromHex("955c 41 9560"), scratch), "<955c><41><9560>");
  EXPECT_EQ(asked, 2);
  EXPECT_EQ(Charset("utf16", nullptr).ToUtf8(FromHex("03a9 d83d de00"), scratch), "Ω😀");
}

// {"a": [1, true], "bc": "x\n"}
constexpr std::string_view kSampleJson =
    "00 0200 2200 1200 0100 1300 0200 021500 0c1f00 61 6263 0200 0a00 050100 040100 02780a";

TEST(Json, PrintsAsSelectDoes) {
  EXPECT_EQ(JsonText(kSampleJson), R"({"a": [1, true], "bc": "x\n"})");
  EXPECT_EQ(JsonText(""), "null");
  EXPECT_EQ(JsonText("0b 0000000000000040"), "2.0");
  EXPECT_EQ(JsonText("0f 0f 02 cafe"), R"("base64:type15:yv4=")");
}

TEST(Json, RefusesADocumentThatContainsItself) {
  EXPECT_THROW(JsonText("02 0200 0a00 020000 020000"), Error);
}

TEST(Json, AppliesEdits) {
  const auto edited = [](const std::string& edits) {
    std::string text;
    return PrintEditedJson(FromHex(kSampleJson), edits, text) ? text : "unknown";
  };
  const std::string seven = Counted(FromHex("05 0700"));
  EXPECT_EQ(edited('\0' + Counted("$.a[1]") + seven + '\2' + Counted("$.bc")), R"({"a": [1, 7]})");
  EXPECT_EQ(edited('\1' + Counted("$.\"z\"") + seven + '\1' + Counted("$.a[9]") + seven),
            R"({"a": [1, true, 7], "z": 7, "bc": "x\n"})");
  EXPECT_EQ(edited('\2' + Counted("$.a[last]")), "unknown");
  EXPECT_EQ(edited('\0' + Counted("$.absent") + seven), "unknown");
}

TEST(Gtids, KeepTheirText) {
  const std::string uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
  EXPECT_EQ(GtidSet::Parse(uuid + ":1-5:7:tag:2").ToString(), uuid + ":1-5:7," + uuid + ":tag:2");
  EXPECT_EQ(GtidSet::Parse("0-1-20,\n3-2-7").ToString(), "0-1-20,3-2-7");
  EXPECT_TRUE(GtidSet::Parse("0-2-21,1-1-1").Contains(GtidSet::Parse("0-1-20")));
  EXPECT_FALSE(GtidSet::Parse("1-1-99").Contains(GtidSet::Parse("0-1-20")));
}

TEST(Gtids, BehaveAsASet) {
  EXPECT_TRUE(rc::check([] {
    const auto numbers = *rc::gen::container<std::vector<uint64_t>>(rc::gen::inRange(1, 40));
    const std::string source(16, 'u');
    GtidSet set;
    for (const uint64_t number : numbers) set.Add({source, number});
    const GtidSet copy = GtidSet::Parse(set.ToString());
    RC_ASSERT(copy.Contains(set) && set.Contains(copy));
    for (uint64_t number = 1; number < 42; ++number) {
      RC_ASSERT(copy.Contains(Gtid{source, number}) == (std::ranges::count(numbers, number) > 0));
    }
  }));
}

TEST(Positions, SurviveSerializing) {
  const Cursor cursor{"1", {"a|b;.000012", {12, 900}, 7, 31, 99}, GtidSet::Parse("0-1-5")};
  const std::string text = BinlogPosition(cursor, cursor).Serialize();
  EXPECT_EQ(BinlogPosition::Parse(text).Serialize(), text);
  EXPECT_EQ(BinlogPosition::Parse(text).Describe(), "a|b;.000012:900");
  EXPECT_THROW(BinlogPosition::Parse("0/16B3748"), Error);
}

TEST(Positions, CoverEarlierBarriersOfTheSameServer) {
  const auto at = [](const std::string& server, std::string_view file, uint64_t byte) {
    return BinlogPosition({server, {std::string(file), LogOffset::Of(file, byte)}});
  };
  EXPECT_TRUE(at("1", "log.1000000", 4).Covers(at("1", "log.999999", 500)));
  EXPECT_FALSE(at("1", "log.000001", 499).Covers(at("1", "log.000001", 500)));
  EXPECT_FALSE(at("2", "log.000009", 4).Covers(at("1", "log.000001", 4)));
}

TEST(Literals, RefuseWhatTheTypeCannotHold) {
  const auto literal = [](const std::string& type, std::string_view text) {
    return ColumnLiteral(MakeColumn({"c", type.substr(0, type.find_first_of(" (")), type}), text)
        .value_or("none");
  };
  EXPECT_EQ(literal("int", "-5"), "-5");
  EXPECT_EQ(literal("int", "1abc"), "none");
  EXPECT_EQ(literal("bigint unsigned", "-1"), "none");
  EXPECT_EQ(literal("date", "2030-00-31"), "'2030-00-31'");
  EXPECT_EQ(literal("date", "2030-13-01"), "none");
  EXPECT_EQ(literal("time", "-838:59:59"), "'-838:59:59'");
  EXPECT_EQ(literal("float", "0.5"), "5.00000000000000000e-01");
  EXPECT_EQ(MemberNumber(MakeColumn({"c", "set", "set('a','b''','c')"}), "b',c"), 6);
}

TEST(Literals, NeverCarryTheirText) {
  EXPECT_TRUE(rc::check([](const std::string& before, const std::string& after) {
    const std::string text = before + "'!" + after;
    for (const char* type : {"int", "decimal", "double", "bit", "year", "date", "time", "datetime",
                             "uuid", "enum", "varchar", "blob"}) {
      const auto literal = ColumnLiteral(MakeColumn({"c", type}), text);
      RC_ASSERT(literal.value_or("").find('!') == std::string::npos);
    }
  }));
}

TEST(ForeignKeys, RulesComeFromTheDefinition) {
  std::map<std::string, ForeignKey> keys{{"a", {}}, {"b", {}}};
  ParseForeignKeyRules(
      "CREATE TABLE `t` (`x` int COMMENT 'CONSTRAINT `b` FOREIGN ON DELETE CASCADE', "
      "CONSTRAINT `a` FOREIGN KEY (`x`, `y`) REFERENCES `p` (`x`, `y`) ON DELETE SET NULL "
      "ON UPDATE CASCADE, CONSTRAINT `b` FOREIGN KEY (`x`) REFERENCES `p` (`x`))",
      keys);
  EXPECT_EQ(keys["a"].cascade.on_delete, Cascade::Action::kSetNull);
  EXPECT_EQ(keys["a"].cascade.on_update, Cascade::Action::kCascade);
  EXPECT_TRUE(keys["b"].has_rules);
  EXPECT_FALSE(keys["b"].acts());
}

}  // namespace
}  // namespace freshet::mysql::test
