#pragma once

#include <chrono>
#include <cstdint>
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
enum class Shape : uint8_t { kHash, kJson };
enum class WriteMode : uint8_t { kNone, kThrough, kBehind };
enum class CacheStyle : uint8_t { kPlain, kRockscache };
enum class NearCacheSync : uint8_t { kInvalidate, kUpdate };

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

// An item of `keys`, or of `invalidate`.
struct KeyEntry {
  Name key;  // The template; empty for the default.
  Name table;
  Shape shape = Shape::kHash;
  std::vector<Name> columns;  // Empty for all.
  std::vector<Condition> where;
  bool on_demand = false;
  std::chrono::milliseconds ttl{0};  // Zero for none.
  bool refresh_ahead = false;
  WriteMode write = WriteMode::kNone;
  bool delete_row = false;
  std::optional<Consistency> consistency;
  bool adopt = false;
  std::optional<CacheStyle> style;  // Set exactly for `invalidate`.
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

struct Config {
  std::string path;  // Empty if there is no file.
  std::string name = "freshet";
  Endpoint source;
  std::string publication;
  Endpoint redis;
  std::optional<Endpoint> gateway = Endpoint{.host = "127.0.0.1", .port = 6380};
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
  std::vector<KeyEntry> keys;
  std::vector<QueryEntry> queries;
  std::vector<KeyEntry> invalidate;

  bool is_postgres() const { return source.scheme == "postgres"; }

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
