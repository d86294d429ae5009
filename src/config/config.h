#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/endpoint.h"
#include "core/error.h"

// What a config file says, checked as far as that can be done without a database.
// docs/configuration.md describes each option.
namespace freshet {

enum class Consistency : uint8_t { kStrong, kBounded, kEventual };
// Stored definitions hold these numbers. kEvents is a table of a sink that keeps only events.
enum class Shape : uint8_t { kHash, kJson, kSet, kSortedSet, kStream, kChannel, kEvents };
enum class WriteMode : uint8_t { kNone, kThrough, kBehind };
enum class CacheStyle : uint8_t { kPlain, kRockscache };
enum class NearCacheSync : uint8_t { kInvalidate, kUpdate };
enum class SinkKind : uint8_t { kRedis, kKafka, kSearch, kHistory, kKurrentDb };

// As the config, the commands and `status` spell it.
std::string_view NameOf(SinkKind kind);

// A table's or a column's name, and the line that gave it.
struct Name {
  std::string text;
  int line = 0;
};

// One column of a `where`.
struct Condition {
  Name column;
  std::vector<std::string> values;
  bool any_value = false;  // not_null
  bool null = false;
};

// One member of an `embed`.
struct EmbedEntry {  // NOLINT(misc-no-recursion)
  Name field;
  Name table;
  std::vector<std::pair<Name, Name>> match;  // A column of `table`, and one of the row around it.
  bool many = false;
  std::vector<Name> columns;  // Empty for all.
  std::vector<Condition> where;
  std::vector<EmbedEntry> embeds;
};

// An item of `keys`, `invalidate` or `search.indexes`, or a table of a sink of events.
struct KeyEntry {
  Name key;  // The template, of an `_id` for an index; empty for the default.
  Name table;
  Shape shape = Shape::kHash;
  std::vector<Name> columns;  // Empty for all.
  std::vector<Condition> where;
  std::vector<EmbedEntry> embeds;
  Name member;          // A set's template; empty for the table's key.
  Name score;           // A sorted set's column.
  uint64_t maxlen = 0;  // A stream's; zero for none.
  std::string index;    // Of a search index, whose keys are `<index>/<_id>`.
  std::string variant;  // Whatever else a sink builds from: when it changes, the entry is rebuilt.
  bool on_demand = false;
  std::chrono::milliseconds ttl{0};  // Zero for none.
  bool refresh_ahead = false;
  WriteMode write = WriteMode::kNone;
  bool delete_row = false;
  std::optional<Consistency> consistency;
  bool adopt = false;
  std::optional<CacheStyle> style;  // Set exactly for `invalidate`.

  bool is_set() const { return shape == Shape::kSet || shape == Shape::kSortedSet; }
  bool is_feed() const { return shape >= Shape::kStream; }
};

struct QueryEntry {
  Name key;
  std::string sql;
  std::chrono::milliseconds refresh{0};
  bool adopt = false;
};

struct TableRule {
  Name table;
  std::vector<Name> exclude;
};

struct BackfillRule {
  bool enabled = true;
  uint64_t rows_per_second = 0;  // Zero for no limit.
};

// What every sink's section comes to, whatever else it says.
struct SinkSection {
  SinkKind kind = SinkKind::kRedis;
  std::vector<KeyEntry> entries;
  BackfillRule backfill;
  // Where a pipeline with no checkpoint starts, in place of the present and a backfill.
  std::string start_at;
  std::string publication;  // PostgreSQL: in place of the source's.
};

// Each has a header of its own here.
struct KafkaConfig;
struct KafkaSourceConfig;
struct SearchConfig;
struct HistoryConfig;
struct KurrentDbConfig;

struct Config {
  std::string path;  // Empty if there is no file.
  std::string name = "freshet";
  Endpoint source;  // With no scheme in a config that only serves the connector routes.
  std::string publication;
  Endpoint redis;  // With no scheme if there is none; `gateway` is then off.
  std::optional<Endpoint> gateway = Endpoint{.host = "127.0.0.1", .port = 6380};
  // Its password is the token.
  std::optional<Endpoint> http = Endpoint{.host = "127.0.0.1", .port = 8380};
  std::string data_dir = "./freshet-data";
  Consistency consistency = Consistency::kBounded;
  std::chrono::milliseconds max_staleness{2000};
  uint64_t near_cache_bytes = 0;
  NearCacheSync near_cache_sync = NearCacheSync::kInvalidate;
  uint64_t write_behind_max_queue = 1'000'000;  // Writes not yet in the database.
  std::chrono::milliseconds verify_every{0};    // Zero for never.
  bool verify_repair = false;
  std::vector<TableRule> tables;

  // One sink's: Redis's as read, and another's in a result of For().
  SinkKind sink = SinkKind::kRedis;
  std::vector<KeyEntry> keys;
  std::vector<QueryEntry> queries;
  std::vector<KeyEntry> invalidate;
  BackfillRule backfill;
  std::string start_at;

  // With a Kafka source, `<topic>:<partition>`. Sinks that differ only in this share their data,
  // and each has a checkpoint of its own.
  std::string part;

  std::vector<SinkSection> sections;  // Of the sinks besides Redis.
  std::shared_ptr<const KafkaConfig> kafka;
  std::shared_ptr<const KafkaSourceConfig> kafka_source;
  std::shared_ptr<const SearchConfig> search;
  std::shared_ptr<const HistoryConfig> history;
  std::shared_ptr<const KurrentDbConfig> kurrentdb;

  bool is_postgres() const { return source.scheme == "postgres"; }
  bool has_database() const { return is_postgres() || source.scheme == "mysql"; }
  bool has_redis() const { return !redis.scheme.empty(); }

  std::vector<SinkKind> Sinks() const;
  // What the pipeline of one of Sinks() goes by.
  Config For(SinkKind kind) const;

  // The start of the names of this deployment's own Redis keys: `freshet:<name>:`.
  std::string OwnPrefix() const { return "freshet:" + name + ":"; }

  // A kConfig error that starts with the file and the line.
  Error ErrorAt(int line, const std::string& cause, const std::string& cure) const;
};

// All of these throw kConfig.
Config LoadConfig(const std::string& path);
Config ParseConfig(const std::string& text, const std::string& path);
Endpoint ParseSourceUrl(const std::string& url);
Endpoint ParseRedisUrl(const std::string& url);
std::optional<Endpoint> ParseListenAddress(const std::string& text);  // Nothing for `off`.

}  // namespace freshet
