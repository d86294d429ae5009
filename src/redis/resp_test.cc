#include "redis/resp.h"

#include <gtest/gtest.h>

#include "redis/bus.h"

namespace freshet::resp {
namespace {

using namespace std::string_view_literals;

TEST(FrameScanner, FindsTheEndHoweverTheReplyIsCut) {
  for (const std::string_view reply :
       {"+OK\r\n"sv, ":-12\r\n"sv, "$-1\r\n"sv, "*-1\r\n"sv, "*0\r\n"sv, "$4\r\n\r\n\0x\r\n"sv,
        "*2\r\n*1\r\n_\r\n%1\r\n#t\r\n,1.5\r\n"sv, "|1\r\n+a\r\n+b\r\n=5\r\ntxt:x\r\n"sv,
        ">2\r\n(1\r\n~1\r\n!1\r\nE\r\n"sv}) {
    const std::string stream = std::string(reply) + "+next\r\n";
    FrameScanner scanner;
    size_t size = 0;
    for (size_t cut = 0; cut < reply.size(); ++cut) {
      ASSERT_EQ(scanner.Scan(reply.substr(0, cut), size), Parsed::kNeedMore) << reply << cut;
    }
    ASSERT_EQ(scanner.Scan(stream, size), Parsed::kDone);
    EXPECT_EQ(size, reply.size());
  }
}

TEST(FrameScanner, RefusesWhatIsNotResp) {
  for (const char* bytes : {"HTTP/1.1", "$x\r\n", "$-2\r\n", "$1\r\nab\r\n", ":1x\r\n", "+a\rb",
                            "*99999999999999999999\r\n"}) {
    size_t size = 0;
    EXPECT_EQ(FrameScanner().Scan(bytes, size), Parsed::kMalformed) << bytes;
  }
}

TEST(Words, SurviveAnyBytes) {
  const redis::Words words{"", std::string("\r\n$1\0", 5), "plain"};
  EXPECT_EQ(redis::DecodeWords(redis::EncodeWords(words)), words);
  EXPECT_TRUE(redis::DecodeWords("$1\r\na\r\njunk").empty());
}

}  // namespace
}  // namespace freshet::resp
