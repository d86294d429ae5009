#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "sinks/search/bulk.h"
#include "sinks/search/cluster.h"
#include "sinks/search/documents.h"
#include "sinks/search/query.h"
#include "views/json.h"
#include "views/json_syntax.h"

namespace freshet::search {
namespace {

using testing::HasSubstr;

std::string Tamed(std::string_view json) {
  std::string out;
  AppendTamed(json, out);
  return out;
}

TEST(SearchIds, AreFitAndLeadBack) {
  EXPECT_TRUE(rc::check([](const std::string& part, bool hex) {
    std::string name;
    for (int n = *rc::gen::inRange(0, 12); n > 0; --n) name += part;
    std::string id;
    const bool digest = MakeId(name, hex, id);
    RC_ASSERT(!id.empty() && id.size() <= 512 && simdjson::validate_utf8(id));
    RC_ASSERT(NameOfId(id, hex).value_or(name) == name);
    RC_ASSERT(NameOfId(id, hex).has_value() != digest);
  }));
}

TEST(SearchIds, NoKeyCanPoseAsADigest) {
  std::string digest;
  std::string again;
  ASSERT_TRUE(MakeId("", false, digest));
  EXPECT_TRUE(MakeId(digest, false, again));
  EXPECT_NE(digest, again);
}

TEST(SearchDocuments, OnlyWhatWouldFailBecomesAString) {
  EXPECT_EQ(Tamed("{\"a\" :\r\n[1.50, \"x \\\" y\" ,{ }], \"b\":{\"a\":null}}"),
            R"({"a":[1.50,"x \" y",{}],"b":{"a":null}})");
  EXPECT_EQ(Tamed(R"({"a":{"b":1,"\u0062":2},"c":3})"), R"({"a":"{\"b\":1,\"\\u0062\":2}","c":3})");
  const std::string digits(901, '7');
  EXPECT_EQ(Tamed("[" + digits + "]"), "[\"" + digits + "\"]");
  const auto nested = [](size_t depth, const std::string& core) {
    return std::string(depth, '[') + core + std::string(depth, ']');
  };
  EXPECT_EQ(Tamed(nested(1'000'000, "")), nested(16, json::Quoted(nested(999'984, ""))));
}

TEST(SearchDocuments, StayJsonOnOneLine) {
  const auto piece = rc::gen::element<std::string>("{", "}", "[", "]", ",", "\"a\":", "\"]\\\"\"",
                                                   "\n", "1", "{}", "[1]", "{\"a\":1,\"a\":2}");
  EXPECT_TRUE(rc::check([&] {
    for (int tries = 0; tries < 200; ++tries) {
      std::string text;
      for (int n = *rc::gen::inRange(1, 8); n > 0; --n) text += *piece;
      if (!json::IsDocument(text)) continue;
      const std::string tamed = Tamed(text);
      RC_ASSERT(json::IsDocument(tamed) && tamed.find('\n') == tamed.npos);
      RC_ASSERT(Tamed(tamed) == tamed);
    }
  }));
}

TEST(SearchQuery, TextStaysText) {
  simdjson::dom::parser parser;
  const std::string query = TranslateQuery(R"( status:PAID  a.b:"x: y" "}]\" _index:*)");
  const std::vector<Json> terms = ItemsAt(parser.parse(query).value(), "/bool/must");
  ASSERT_EQ(terms.size(), 4U);
  EXPECT_EQ(TextAt(terms[0], "/multi_match/fields/0"), "status");
  EXPECT_EQ(TextAt(terms[1], "/multi_match/query"), "x: y");
  EXPECT_EQ(TextAt(terms[1], "/multi_match/type"), "phrase");
  EXPECT_EQ(TextAt(terms[2], "/multi_match/query"), R"(}]\)");
  EXPECT_EQ(TextAt(terms[3], "/multi_match/query"), "*");
  for (const char* bad : {"a:", ":a", "\"open", "\"\"", "*:a", "\xff"}) {
    EXPECT_THROW(TranslateQuery(bad), Error) << bad;
  }
  EXPECT_THROW(TranslateQuery(std::string(kMostQueryBytes + 1, 'a')), Error);
}

TEST(SearchQuery, ReachesOnlyConfiguredIndexes) {
  SearchConfig config;
  config.indexes["orders"];
  for (const char* index : {"*", "orders,users", "orders/../users", "_all"}) {
    EXPECT_THAT([&] { Search(config, index, "", 1, 0); },
                testing::ThrowsMessage<Error>(HasSubstr("there is no index")));
  }
}

TEST(SearchRefusals, HoldNoValue) {
  const std::string reason =
      "failed to parse field [a] of type [long] in document with id '1'. Preview of field's "
      "value: 'x] of type [hush]'";
  for (const std::string& text : {reason, "[1:9] " + reason}) {  // Elasticsearch 8 has the second.
    EXPECT_EQ(DescribeRefusal("e", text), "e: the field `a` is of type long");
  }
  EXPECT_EQ(DescribeRefusal("e", "immense term: [104, 117] failed to parse field [hush]"), "e");
  EXPECT_EQ(DescribeRefusal("e", "["), "e");
}

TEST(SearchNames, NoDeploymentsPrefixStartsAnothers) {
  const std::vector<std::string> names{"shop", "Shop", "shop.eu", "shop_eu"};
  for (const std::string& one : names) {
    for (const std::string& other : names) {
      EXPECT_EQ(OwnIndexPrefix({.name = one}).starts_with(OwnIndexPrefix({.name = other})),
                one == other);
    }
  }
}

}  // namespace
}  // namespace freshet::search
