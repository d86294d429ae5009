#include "debezium/encoder.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/bn.h>
#include <rapidcheck.h>

#include <bit>
#include <cmath>
#include <ctime>

#include "core/text.h"
#include "debezium/encoder_values.h"
#include "views/json.h"
#include "views/json_syntax.h"

namespace freshet::debezium::encoding {
namespace {

using testing::HasSubstr;

std::string Written(const Codec& codec, std::string_view text) {
  std::string out;
  if (codec.Write(text, out)) return out;
  return out.empty() ? "(none)" : "(none, but appended)";
}

std::string InPostgres(const std::string& type, std::string_view text) {
  return Written(PostgresCodec({.sql_type = type}, DecimalMode::kPrecise), text);
}

// By OpenSSL: the fewest bytes of two's complement.
std::string UnscaledByBignum(const std::string& digits) {
  BIGNUM* number = nullptr;
  BN_dec2bn(&number, digits.c_str());
  const bool negative = BN_is_negative(number) != 0;
  if (negative) BN_add_word(number, 1);
  std::string bytes((BN_num_bits(number) / 8) + 1, '\0');
  BN_bn2binpad(number, reinterpret_cast<unsigned char*>(bytes.data()),
               static_cast<int>(bytes.size()));
  BN_free(number);
  for (char& byte : bytes) byte = static_cast<char>(negative ? ~byte : byte);
  std::string json;
  AppendBytes(bytes, json);
  return json;
}

TEST(Encoder, DecimalsAreTheirUnscaledTwosComplement) {
  EXPECT_TRUE(rc::check([] {
    const auto some_digits =
        rc::gen::container<std::string>(rc::gen::elementOf(std::string("0129")));
    const std::string whole = *rc::gen::element<std::string>("0", "-0", "1", "-1") + *some_digits;
    const std::string fraction = *some_digits;
    const std::string padding(*rc::gen::inRange(0, 3), '0');
    RC_ASSERT(InPostgres(fmt::format("numeric(999,{})", fraction.size() + padding.size()),
                         whole + "." + fraction) == UnscaledByBignum(whole + fraction + padding));
  }));
  for (const std::string edge : {"127", "128", "-128", "-129", "4294967296", "-4294967296"}) {
    EXPECT_EQ(InPostgres("numeric(20,0)", edge), UnscaledByBignum(edge));
  }
  EXPECT_EQ(InPostgres("numeric(5,-2)", "12300"), UnscaledByBignum("123"));
  EXPECT_EQ(InPostgres("numeric(5,-2)", "0"), UnscaledByBignum("0"));
  EXPECT_EQ(InPostgres("numeric(5,1)", "1.25"), "(none)");
  EXPECT_EQ(InPostgres("numeric(5,1)", "NaN"), "(none)");
}

TEST(Encoder, MoneyHasTheDecimalsOfItsLocale) {
  const auto as_text = [](const std::string& type, std::string_view text) {
    return Written(PostgresCodec({.sql_type = type}, DecimalMode::kString), text);
  };
  EXPECT_EQ(as_text("money", "-1.234,05 €"), R"("-1234.05")");
  EXPECT_EQ(as_text("money(0)", "￥1,234"), R"("1234")");
  EXPECT_EQ(as_text("money(3)[]", R"x({"(KD 0.005)"})x"), R"(["-0.005"])");
  EXPECT_EQ(InPostgres("money(3)", "KD 1.234"), UnscaledByBignum("1234"));
}

// So no reader can tell them apart, and docs/kafka-source.md lists what it stores for each.
TEST(Encoder, DebeziumsFormGivesSomeValuesOneRecord) {
  const auto record = [](const std::string& type, std::string_view text) {
    const Codec codec = PostgresCodec({.sql_type = type}, DecimalMode::kPrecise);
    return codec.Schema(true) + Written(codec, text);
  };
  EXPECT_EQ(record("bit(1)", "1"), record("boolean", "t"));
  EXPECT_EQ(record("bit varying(9)", "01"), record("bit varying(9)", "1"));
  EXPECT_EQ(record("interval", "1 mon"), record("interval", "30 days 10:30:00"));
  EXPECT_EQ(record("time with time zone", "12:00:00+02"),
            record("time with time zone", "10:00:00+00"));
  EXPECT_EQ(record("numeric", "1.50"), record("numeric", "1.5"));
  EXPECT_EQ(record("money", "$1.50"), record("money", "1,50 €"));
  EXPECT_EQ(record("public.hstore", R"("a"=>"1")"), record("json", R"({"a":"1"})"));
  EXPECT_EQ(record("integer[]", "[2:3]={1,2}"), record("integer[]", "{1,2}"));
}

TEST(Encoder, DoublesComeBackExactlyAndLookLikeJavas) {
  EXPECT_TRUE(rc::check([] {
    const auto number =
        std::bit_cast<double>(*rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()));
    RC_PRE(std::isfinite(number));
    const std::string text = InPostgres("double precision", fmt::format("{}", number));
    RC_ASSERT(json::IsNumber(text));
    RC_ASSERT(ParseNumber<double>(text).value_or(NAN) == number);
  }));
  EXPECT_EQ(InPostgres("double precision[]", "{9999999,1e+07,0.001,0.00099,-0,NaN}"),
            R"([9999999.0,1.0E7,0.001,9.9E-4,-0.0,"NaN"])");
}

TEST(Encoder, ShortNumbersAreWrittenAsTheirLongSpellingsAre) {
  EXPECT_TRUE(rc::check([] {
    const auto digits = [](int fewest, int most) {
      return *rc::gen::container<std::string>(*rc::gen::resize(100, rc::gen::inRange(fewest, most)),
                                              rc::gen::elementOf(std::string("00179")));
    };
    const int most = *rc::gen::element(5, 10, 22);
    const std::string whole = *rc::gen::element<std::string>("", "-") + digits(1, most);
    const std::string fraction = digits(0, most);
    const std::string text = fraction.empty() ? whole : whole + "." + fraction;
    RC_ASSERT(InPostgres("double precision", text) == InPostgres("double precision", text + "e0"));
    RC_ASSERT(InPostgres(fmt::format("numeric(99,{})", fraction.size()), text) ==
              UnscaledByBignum(whole + fraction));
  }));
}

TEST(Encoder, TimestampsAgreeWithTheCLibraryInEveryYear) {
  EXPECT_TRUE(rc::check([] {
    const time_t seconds =
        *rc::gen::resize(100, rc::gen::inRange<int64_t>(-210'000'000'000, 900'000'000'000));
    tm parts{};
    gmtime_r(&seconds, &parts);
    const int year = parts.tm_year + 1900;
    const std::string text = fmt::format(
        "{:04}-{:02}-{:02} {:02}:{:02}:{:02}.25{}", year > 0 ? year : 1 - year, parts.tm_mon + 1,
        parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, year > 0 ? "" : " BC");
    RC_ASSERT(InPostgres("timestamp(3) without time zone", text) ==
              std::to_string((seconds * 1000) + 250));
  }));
  EXPECT_EQ(InPostgres("timestamp without time zone", "294276-12-31 23:59:59"), "(none)");
  EXPECT_EQ(InPostgres("interval", "178000000 years"), "(none)");
}

TEST(Encoder, ArraysAndHstoresKeepAnyText) {
  EXPECT_TRUE(rc::check([] {
    const auto text =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("\"\\{},=N\n")));
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' || c == '\\' ? "\\" : "") += c;
    quoted += '"';
    const std::string json = json::Quoted(text);
    RC_ASSERT(InPostgres("text[]", "{{" + quoted + ",NULL},{a," + quoted + "}}") ==
              "[[" + json + ",null],[\"a\"," + json + "]]");
    RC_ASSERT(InPostgres("public.hstore", quoted + "=>NULL, \"k\"=>" + quoted) ==
              json::Quoted("{" + json + ":null,\"k\":" + json + "}"));
  }));
  EXPECT_EQ(InPostgres("integer[][]", R"({"{1,2}","{3}"})"), "[[1,2],[3]]");
}

class OneTable : public testing::Test {
 protected:
  std::string Value(const Event& event) {
    std::string out;
    Encoder(config, feed, format).AppendValue(event, out);
    EXPECT_TRUE(json::IsDocument(out)) << out;
    return out;
  }

  Config config{.source = {.scheme = "mysql"}};
  RecordFormat format{.prefix = "p", .value_schemas = true};
  View feed{.pattern = KeyPattern({"t"}, {}),
            .schema = std::make_shared<TableSchema>(
                TableSchema{.schema_name = "shop",
                            .bare_name = "t",
                            .columns = {{.name = "id", .sql_type = "text", .nullable = false},
                                        {.name = "n", .sql_type = "int", .nullable = false}},
                            .key = {0}}),
            .columns = {0, 1}};
};

TEST_F(OneTable, KeysAreEscapedAsConnectEscapesThem) {
  const std::array row{Cell("\b\f\x1b\\u000c\xF0\x9F\x98\x80"), Cell("1")};
  std::string key;
  Encoder(config, feed, format).AppendKey(row.data(), key);
  EXPECT_EQ(key, R"({"id":"\b\f\u001B\\u000c\uD83D\uDE00"})");
}

TEST_F(OneTable, ANullFromBeforeNotNullStaysNullUnderASchemaThatAllowsIt) {
  const std::array row{Cell("a"), Cell::Null()};
  const std::string value = Value({.op = EventOp::kInsert, .after = row.data()});
  EXPECT_THAT(value, HasSubstr(R"("after":{"id":"a","n":null})"));
  EXPECT_THAT(value, HasSubstr(R"({"type":"int32","optional":true,"field":"n"})"));
}

TEST_F(OneTable, AHoleInANewRowIsNeverAValue) {
  const std::array row{Cell("a"), Cell::Unchanged()};
  format = {.flat = true};
  EXPECT_EQ(Value({.op = EventOp::kUpdate, .before = row.data(), .after = row.data()}),
            R"({"id":"a","n":"__debezium_unavailable_value"})");
}

TEST_F(OneTable, EachEventHasItsOwnOrigin) {
  const std::array row{Cell("a"), Cell("1")};
  format = {.flat = true, .add_fields = {"op", "gtid", "source.pos:at"}};
  Encoder encoder(config, feed, format);
  std::string out;
  Origin origin{.id = "0-1-5", .commit_time_us = 1};
  encoder.AppendValue({EventOp::kInsert, nullptr, row.data(), &origin, 4}, out);
  origin.id = "0-1-6";  // As when a batch's memory is used again.
  encoder.AppendValue({EventOp::kInsert, nullptr, row.data(), &origin, 9}, out);
  encoder.AppendValue({.after = row.data()}, out);
  EXPECT_EQ(out, R"({"id":"a","n":1,"__op":"c","__gtid":"0-1-5","__at":4})"
                 R"({"id":"a","n":1,"__op":"c","__gtid":"0-1-6","__at":9})"
                 R"({"id":"a","n":1,"__op":"r","__gtid":null,"__at":0})");
}

}  // namespace
}  // namespace freshet::debezium::encoding
