#include "debezium/decoder.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <openssl/evp.h>
#include <rapidcheck.h>

#include <array>

#include "core/text.h"
#include "core/time.h"

namespace freshet::debezium {
namespace {

// The text of a flat record's one value, whose schema has these members.
std::string DecodedText(const std::string& type, const std::string& value, bool postgres = false) {
  Decoder decoder({.postgres = postgres});
  Arena arena;
  const std::string record = R"({"schema":{"fields":[{"field":"id","type":"int32"},{"field":"v",)" +
                             type + R"(}]},"payload":{"id":1,"v":)" + value + "}}";
  return std::string(decoder.Decode(R"({"id":1})", record, arena).event.after[1].text());
}

std::string TimeType(const std::string& name) {
  return R"("name":"io.debezium.time.)" + name + '"';
}

std::string DecimalType(int scale) {
  return fmt::format(
      R"("name":"org.apache.kafka.connect.data.Decimal","parameters":{{"scale":"{}"}})", scale);
}

TEST(Decoder, WritesValuesAsTheDatabaseDoes) {
  EXPECT_EQ(DecodedText(DecimalType(2), R"("AIA=")"), "1.28");
  EXPECT_EQ(DecodedText(DecimalType(2), R"("/w==")"), "-0.01");
  EXPECT_EQ(DecodedText(DecimalType(2), R"("AA==")"), "0.00");
  EXPECT_EQ(DecodedText(TimeType("Date"), "-1"), "1969-12-31");
  EXPECT_EQ(DecodedText(TimeType("MicroTime"), "-3020399000000"), "-838:59:59");
  EXPECT_EQ(DecodedText(TimeType("Timestamp"), "-1"), "1969-12-31 23:59:59.999");
  EXPECT_EQ(DecodedText(TimeType("MicroTimestamp"), "500000", true), "1970-01-01 00:00:00.5");
  EXPECT_EQ(DecodedText(TimeType("ZonedTimestamp"), R"("2024-02-29T12:34:50.000000Z")", true),
            "2024-02-29 12:34:50+00");
  EXPECT_EQ(DecodedText(R"("items":{"type":"string"})", R"(["a b",null,"NULL","x"])", true),
            R"({"a b",NULL,"NULL",x})");
  EXPECT_EQ(DecodedText(TimeType("MicroTimestamp"), "9223372036854775807", true), "infinity");
  EXPECT_EQ(DecodedText(R"("type":"double")", "1.0E300"), "1e300");
  EXPECT_EQ(DecodedText(R"("type":"double")", "1.0E300", true), "1e+300");
  EXPECT_EQ(DecodedText(R"("type":"bytes")", R"("AP8=")"), std::string("\0\xff", 2));
  EXPECT_EQ(DecodedText(R"("name":"io.debezium.data.Json")", R"("{\"a\":[1,\"x,y\"]}")"),
            R"({"a": [1, "x,y"]})");
}

TEST(Decoder, DecimalsOfAnyWidthKeepEveryDigit) {
  EXPECT_TRUE(rc::check([](int64_t unscaled) {
    // Nine bytes and more take another path.
    std::vector<unsigned char> bytes(*rc::gen::inRange(0, 4), unscaled < 0 ? 0xff : 0);
    for (int shift = 56; shift >= 0; shift -= 8) {
      bytes.push_back(static_cast<unsigned char>(unscaled >> shift));
    }
    std::array<unsigned char, 32> base64{};
    const int size = EVP_EncodeBlock(base64.data(), bytes.data(), static_cast<int>(bytes.size()));
    const std::string value(base64.begin(), base64.begin() + size);
    RC_ASSERT(DecodedText(DecimalType(0), '"' + value + '"') == std::to_string(unscaled));
  }));
}

TEST(Decoder, TimestampsAndDoublesReadBackAsThemselves) {
  EXPECT_TRUE(rc::check([](double real) {
    const int64_t time_us =
        *rc::gen::resize(100, rc::gen::inRange<int64_t>(-(1LL << 55), 1LL << 57));
    const bool postgres = *rc::gen::arbitrary<bool>();
    const std::string text =
        DecodedText(TimeType("MicroTimestamp"), std::to_string(time_us), postgres);
    RC_ASSERT(ParseInstantUs(text).value_or(0) == time_us);
    const std::string digits = DecodedText(R"("type":"double")", fmt::format("{}", real), postgres);
    RC_ASSERT(ParseNumber<double>(digits).value_or(-1) == real);
  }));
}

TEST(Decoder, FollowsATablesShapeWithoutSchemas) {
  Decoder decoder({});
  Arena arena;
  const auto revision_after = [&](std::string_view row) {
    decoder.Decode(R"({"id":1})", row, arena);
    return decoder.revision();
  };
  const uint64_t first = revision_after(R"({"id":1,"v":1.5})");
  EXPECT_EQ(revision_after(R"({"id":1,"v":null})"), first);
  EXPECT_EQ(revision_after(R"( { "id" : 1 , "v" : 2 , "__op" : "u" } )"), first);
  EXPECT_NE(revision_after(R"({"w":[1, {"a":2}],"id":1})"), first);
  EXPECT_EQ(decoder.layout().key, ColumnIds{1});
}

TEST(Decoder, RefusesWhatIsNotARecord) {
  for (const char* value :
       {"", "7", R"({"id":1}x)", R"({"id":1}{})", R"({"id":1,"id":2})", R"({"v":1})",
        R"({"id":null})", R"({"id":01})", R"({"id":1,"v":tru})", "{\"id\":1,\"v\":\"\xff\"}",
        R"({"id":1,"v":[1,,x]})", R"({"op":"m","source":{}})", R"({"op":"c","source":{}})"}) {
    Arena arena;
    EXPECT_THROW(Decoder({}).Decode(R"({"id":1})", value, arena), Error) << value;
  }
  EXPECT_THROW(DecodedText(R"("type":"int32")", R"("1")"), Error);
  EXPECT_THROW(DecodedText(DecimalType(2), R"("A")"), Error);
  EXPECT_THROW(DecodedText(DecimalType(1'000'000), R"("AQ==")"), Error);
}

}  // namespace
}  // namespace freshet::debezium
