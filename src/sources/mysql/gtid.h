#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace freshet::mysql {

// A transaction's name, which it keeps on every replica.
struct Gtid {
  std::string source;  // MySQL: the 16 bytes of a UUID, then any tag. MariaDB: the domain's digits.
  uint64_t number = 0;                // 0 for a transaction without a name.
  std::optional<uint32_t> server_id;  // MariaDB only.

  // Appends it as the server prints it.
  void Print(std::string& out) const;
};

// MySQL lists every transaction. MariaDB names the last of each domain, which stands for all
// before it.
class GtidSet {
 public:
  // Takes the text of either server. Throws kCorrupt.
  static GtidSet Parse(std::string_view text);

  bool empty() const { return sources_.empty(); }
  bool Contains(const Gtid& gtid) const;
  bool Contains(const GtidSet& other) const;

  // Allocates nothing if `gtid` follows the last of its source.
  void Add(const Gtid& gtid);

  // Adds the numbers below the first of each source.
  void ExtendToFirst();

  std::string ToString() const;
  // As COM_BINLOG_DUMP_GTID takes it.
  std::string Encode() const;

 private:
  struct Range {
    uint64_t first;
    uint64_t last;
  };

  struct Numbers {
    std::string source;
    std::vector<Range> ranges;  // In order, with gaps between them.
    std::optional<uint32_t> server_id;
  };

  bool ContainsRange(const std::string& source, Range range) const;
  Numbers& NumbersOf(const std::string& source);
  void AddRange(const std::string& source, Range range);
  void ParseMysqlSource(std::string_view text);

  std::vector<Numbers> sources_;
};

}  // namespace freshet::mysql
