#include "relay/place.h"

#include <gtest/gtest.h>

namespace freshet::relay {
namespace {

TEST(Place, FormatOneKeepsItsText) {
  const LanePlace lane{.next = {{"a1", 7}, {"b2", 0}}, .deleted = 9, .has_old_rows = true};
  const std::string lane_text = "partition/1 seen 9 1 next a1 7 next b2 0";
  EXPECT_EQ(lane.Serialize(), lane_text);
  EXPECT_EQ(LanePlace::Parse(lane_text), lane);

  const TopicPlace topic{.passes = {{"d", "a1"}},
                         .key = {{"an id", true}},
                         .starts = {{2, 40}},
                         .truncated = {5, 6},
                         .gap = {7, 8},
                         .sweeping = true};
  const std::string topic_text =
      "topic/1 state sweeping - truncated 5 6 gap 7 8 pass d a1 key an%20id 1 start 2 40";
  EXPECT_EQ(topic.Serialize(), topic_text);
  EXPECT_EQ(TopicPlace::Parse(topic_text), topic);
  EXPECT_EQ(TopicPlace::Parse(TopicPlace{.partitions = 3}.Serialize()).partitions, 3);
}

TEST(Place, RefusesWhatItDoesNotKnow) {
  for (const char* text :
       {"topic/2", "partition/1", "topic/1 gap 1", "topic/1 gap x 1", "topic/1 new 1 1"}) {
    EXPECT_THROW(TopicPlace::Parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace freshet::relay
