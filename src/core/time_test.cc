#include "core/time.h"

#include <gtest/gtest.h>

#include <array>
#include <ctime>
#include <random>

namespace freshet {
namespace {

TEST(ParseInstantUs, AgreesWithTheCLibrary) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int i = 0; i < 1000; ++i) {
    const time_t seconds = std::uniform_int_distribution<time_t>(-2e10, 2e11)(random);
    std::tm parts{};
    gmtime_r(&seconds, &parts);
    std::array<char, 32> text{};
    ASSERT_GT(std::strftime(text.data(), text.size(), "%F %T.25+00", &parts), 0);
    EXPECT_EQ(ParseInstantUs(text.data()), (seconds * 1'000'000) + 250'000) << text.data();
  }
}

TEST(ParseInstantUs, ReadsDatesAndRefusesWhatIsNoInstant) {
  EXPECT_EQ(ParseInstantUs("1970-01-02"), 86'400'000'000);
  EXPECT_EQ(ParseInstantUs("0001-12-31 BC"), -62'135'683'200'000'000);
  for (const char* text : {"", "0000-00-00", "2023-02-29", "infinity", "2024-01-01 24:00:00"}) {
    EXPECT_EQ(ParseInstantUs(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace freshet
