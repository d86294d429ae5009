// Users have these bytes in their sinks, and every later version must read them. The formats that
// need a server are in tests/test_stored_formats.py.

#include <gtest/gtest.h>

#include "core/text.h"
#include "relay/gap_log.h"
#include "relay/topic.h"
#include "sinks/kurrentdb/checkpoint_stream.h"
#include "sinks/kurrentdb/record.h"
#include "sources/mysql/position.h"
#include "sources/postgres/position.h"

namespace freshet {
namespace {

TEST(StoredFormats, MysqlPosition) {
  const std::string text =
      "binlog1|1;0-1-5;62696e2e303030303132;12;900;7;31;99;1;0|1;0-1-4;62696e2e303030303131;11;4;6;"
      "0;0;0;1";
  const auto position = mysql::BinlogPosition::Parse(text);
  const mysql::Cursor& cursor = position.cursor();
  EXPECT_EQ(cursor.server, "1");
  EXPECT_EQ(cursor.gtids.ToString(), "0-1-5");
  EXPECT_EQ(cursor.place.file, "bin.000012");
  EXPECT_EQ(cursor.place.offset, (mysql::LogOffset{12, 900}));
  EXPECT_EQ(cursor.place.file_created, 7);
  EXPECT_EQ(cursor.place.recent_bytes, 31);
  EXPECT_EQ(cursor.place.recent_digest, 99);
  EXPECT_TRUE(cursor.by_gtid && !cursor.trusts_catalog);
  EXPECT_EQ(position.replay_from().value().place.file, "bin.000011");
  EXPECT_EQ(position.Serialize(), text);
}

TEST(StoredFormats, PostgresPosition) {
  const std::string text = "pg1:7455312345678901234:16400:1/16B3748:1/16B3700:852220800000000";
  const postgres::LogPlace place{
      7455312345678901234, 16400, 0x1016B3748, {0x1016B3700, 852220800000000}};
  EXPECT_EQ(postgres::LogPlace::Parse(text), place);
  EXPECT_EQ(postgres::LogPosition(place).Serialize(), text);
}

TEST(StoredFormats, KurrentDbCheckpointAndMark) {
  const std::string text = R"({"format":"1","counts":"9\n4 5 a%20b",)"
                           R"("checkpoint":"freshet-checkpoint 1 \nat 1%202%203 here 0 \n"})";
  const kurrentdb::Saved saved{{.stamp = {1, 2, 3}, .position = "here"},
                               {.generation = 9, .tables = {{"a b", {.changes = 4, .era = 5}}}}};
  EXPECT_EQ(kurrentdb::Saved::Parse(text), saved);
  EXPECT_EQ(kurrentdb::Mark::Find(R"({"$correlationId":"0-1-5","freshet":"1 9 4 77"})"),
            (kurrentdb::Mark{.generation = 9, .number = 4, .state = 77}));
}

TEST(StoredFormats, GapRecord) {
  relay::GapLog log;
  log.Apply(3, R"({"version":1,"topic":"p.shop.orders","table":"orders","reason":"truncated",)"
               R"("snapshot_follows":false,"offsets":[812,790],"ts_ms":1798890903820})");
  log.Apply(4, R"({"version":1,"topic":"p.shop.orders","table":"orders","reason":"a cascade",)"
               R"("snapshot_follows":false,"offsets":null,"ts_ms":1798890903821})");
  const relay::Gaps gaps = log.Of("p.shop.orders");
  EXPECT_EQ(gaps.reason, "a cascade");
  EXPECT_EQ(gaps.last.time_ns, 1798890903821000000);
  EXPECT_EQ(gaps.cut.time_ns, 1798890903820000000);
  EXPECT_EQ(gaps.starts, (std::map<int32_t, int64_t>{{0, 812}, {1, 790}}));
  EXPECT_THROW(log.Apply(5, R"({"version":2,"offsets":null,"ts_ms":1798890903822})"), Error);
}

// With another hash, the topic would be read again from its start.
TEST(StoredFormats, KafkaSourceDefinitions) {
  const Config config = ParseConfig(
      "source: mysql://app@db/shop\nredis: redis://cache\ntables: {t: {exclude: [ssn]}}\nkeys:\n"
      "- {table: t}\n"
      "- {table: t, key: 'j:{id}', as: json, columns: [id, n], where: {n: [1, ~]}, ttl: 1h}\n"
      "- {table: t, key: top, as: zset, member: '{id}', score: n}\n",
      "f.yaml");
  const relay::Topic topic{.table = "t", .config = config};
  std::vector<std::string> hashes;
  hashes.reserve(config.keys.size());
  for (const KeyEntry& entry : config.keys) hashes.push_back(topic.DefinitionOf(entry));
  EXPECT_EQ(Join(hashes, " "), "b25bf1502fb89d28 2f9203e9e2f36fae 4bca8d6f50a64585");
}

}  // namespace
}  // namespace freshet
