#pragma once

#include <zlib.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sources/mysql/column_type.h"
#include "sources/mysql/log_decoder.h"
#include "sources/mysql/wire.h"

// For the unit tests and the fuzzer: a writer of MySQL logs, and what a decoder needs in place of
// a server.
namespace freshet::mysql::test {

inline constexpr uint32_t kUtf8Collation = 45;
inline constexpr uint32_t kBinaryCollation = 63;

inline std::string Number(uint64_t value, size_t bytes) {
  std::string out;
  AppendLittleEndian(value, bytes, out);
  return out;
}

// Of at most 250 bytes.
inline std::string Counted(std::string_view bytes) {
  return Number(bytes.size(), 1) + std::string(bytes);
}

// As events are inside a compressed transaction, and in a file without checksums.
inline std::string Bare(EventType type, std::string_view body, uint32_t timestamp = 7) {
  return Number(timestamp, 4) + Number(static_cast<uint8_t>(type), 1) + Number(1, 4) +
         Number(Event::kHeaderBytes + body.size(), 4) + Number(0, 6) + std::string(body);
}

inline std::string Checksummed(EventType type, std::string_view body) {
  std::string event = Bare(type, std::string(body) + "room");
  event.resize(event.size() - 4);
  return event + Number(crc32_z(0, reinterpret_cast<const Bytef*>(event.data()), event.size()), 4);
}

inline std::string FileStart(bool checksums = false, uint32_t created = 7) {
  return Checksummed(EventType::kRotate, Number(4, 8) + "log.000001") +
         Bare(EventType::kFormatDescription, Number(checksums ? 1 : 0, 5), created);
}

inline std::string GtidEvent(uint64_t number) {
  return Bare(EventType::kGtid, Number(0, 1) + std::string(16, 'u') + Number(number, 8));
}

inline std::string Query(std::string_view sql) {
  return Bare(EventType::kQuery,
              Number(0, 8) + Number(2, 1) + Number(0, 4) + "db" + '\0' + std::string(sql));
}

struct TestColumn {
  ColumnFacts facts;
  uint8_t type_code = 0;
  std::string metadata;
};

// Table db.t, whose first column is its key.
inline std::shared_ptr<const TableSchema> MakeSchema(const std::vector<TestColumn>& columns) {
  auto schema = std::make_shared<TableSchema>(TableSchema{.name = "t", .key = {0}});
  TableDetail detail{.name = {"db", "t"}};
  for (const TestColumn& column : columns) {
    schema->columns.push_back(MakeColumn(column.facts));
    detail.column_names.push_back(column.facts.name);
  }
  schema->detail = detail;
  return schema;
}

// Gives the table the id 1. `extras` is optional metadata beyond signs, names and UTF-8.
inline std::string TableMap(const std::vector<TestColumn>& columns, std::string_view table = "t",
                            std::string_view extras = "") {
  std::string codes;
  std::string metadata;
  std::string names;
  for (const TestColumn& column : columns) {
    codes += static_cast<char>(column.type_code);
    metadata += column.metadata;
    names += Counted(column.facts.name);
  }
  const std::string zeros((columns.size() + 7) / 8, '\0');
  const std::string utf8 = Counted(Number(kUtf8Collation, 1));
  return Bare(EventType::kTableMap, Number(1, 8) + Counted("db") + '\0' + Counted(table) + '\0' +
                                        Counted(codes) + Counted(metadata) + zeros + '\1' +
                                        Counted(zeros) + '\2' + utf8 + '\4' + Counted(names) +
                                        '\12' + utf8 + std::string(extras));
}

// `body` starts at the number of columns.
inline std::string Rows(EventType type, std::string_view body, uint16_t flags = 0) {
  return Bare(type, Number(1, 6) + Number(flags, 2) + Number(2, 2) + std::string(body));
}

class FakeFacts final : public ServerFacts {
 public:
  Charset& CharsetOf(uint32_t collation_id) override {
    static const std::vector<std::string> kOthers{"latin1", "ucs2", "utf16", "utf16le", "utf32",
                                                  "sjis",   "ujis", "gbk",   "gb18030"};
    std::string name = kOthers[collation_id % kOthers.size()];
    if (collation_id == kUtf8Collation) name = "utf8mb4";
    if (collation_id == kBinaryCollation) name = "binary";
    const auto same = [](std::span<const std::string> characters) {
      return std::vector(characters.begin(), characters.end());
    };
    return charsets_.try_emplace(name, name, same).first->second;
  }

  bool MayHoldCode(const std::set<std::string>& names) override { return names.contains("code"); }

 private:
  std::map<std::string, Charset> charsets_;
};

}  // namespace freshet::mysql::test
