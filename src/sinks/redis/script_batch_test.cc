#include "sinks/redis/script_batch.h"

#include <gtest/gtest.h>

#include <random>

namespace freshet::redis {
namespace {

TEST(ScriptBatch, GivesBackExactlyTheDeferredCommands) {
  std::minstd_rand random(1);
  for (int round = 0; round < 200; ++round) {
    ScriptBatch batch;
    std::vector<ScriptBatch::Deferred> expected;
    std::string numbers;
    for (int number = 0; number < round % 20; ++number) {
      const std::string key = "$1\r\n" + std::to_string(random());
      const std::string value(random() % 100, '\n');
      const auto add = [&, slot = static_cast<Slot>(random() % kSlots)](ScriptBatch& to) {
        value.size() % 2 == 0 ? to.Add(slot, {"DEL"}, {key}) : to.Add(slot, {"SET", key, value});
      };
      add(batch);
      if (random() % 3 != 0) continue;
      add(expected.emplace_back(ScriptBatch::Deferred{.key = key}).alone);
      resp::AppendHead(numbers, ':', number);
    }
    std::string reply;
    resp::AppendHead(reply, '*', std::ssize(expected));
    const auto selected = batch.Select(resp::Cursor(reply.append(numbers)));
    ASSERT_EQ(selected.size(), expected.size());
    for (size_t i = 0; i < selected.size(); ++i) {
      EXPECT_EQ(selected[i].key, expected[i].key);
      EXPECT_EQ(selected[i].alone.arguments(), expected[i].alone.arguments());
    }
  }
}

}  // namespace
}  // namespace freshet::redis
