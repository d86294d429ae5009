#include "relay/topic.h"

#include <gtest/gtest.h>

#include "debezium/names.h"

namespace freshet::relay {
namespace {

TEST(Topics, ATableIsFoundByTheTopicThatTheSinkWrites) {
  for (const auto& [table, spelling] : {std::pair<std::string, std::string>("a b", "a_b"),
                                        {"né", "n_"},
                                        {"表", "_"},
                                        {"𠮷a", "__a"}}) {
    const std::string topic = debezium::TopicOf("p", {.schema_name = "db", .bare_name = table});
    EXPECT_EQ(topic, "p.db." + spelling);
    const Config config = ParseConfig(
        "source: kafka://localhost/p\nredis: localhost\nkeys: [{table: " + table + "}]", "");
    EXPECT_TRUE(MatchTopics(config, {{topic, 1}}).found.contains(topic)) << table;
  }
}

}  // namespace
}  // namespace freshet::relay
