#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sources/postgres/position.h"
#include "sources/postgres/table_rules.h"

// For the tests and the fuzzer: a small table, and the messages that a server sends about it.
namespace freshet::postgres::sample {

inline constexpr uint32_t kOid = 20000;
inline constexpr uint32_t kInt = 23;
inline constexpr uint32_t kText = 25;
inline constexpr uint32_t kBytea = 17;

// t (id int PRIMARY KEY, body text, blob bytea, size int GENERATED ALWAYS AS (length(body)) STORED)
inline Relation Table() {
  return {.oid = kOid,
          .schema = "public",
          .name = "t",
          .sql_name = "public.t",
          .attributes = {{.number = 1, .name = "id", .type = kInt, .nullable = false},
                         {.number = 2, .name = "body", .type = kText},
                         {.number = 3, .name = "blob", .type = kBytea, .kind = ValueKind::kBinary},
                         {.number = 4,
                          .name = "size",
                          .type = kInt,
                          .generated = 's',
                          .inputs = {2},
                          .computable = true}},
          .indexes = {{.columns = {"id"}, .primary = true, .immediate = true}}};
}

inline TableList Tables(const std::vector<Relation>& relations, int version = 15) {
  Relations by_oid;
  for (const Relation& relation : relations) {
    by_oid[relation.oid] = std::make_shared<const Relation>(relation);
  }
  TableList tables;
  for (TableSchema& table : DescribeTables(by_oid, "public", version)) {
    tables.push_back(std::make_shared<const TableSchema>(std::move(table)));
  }
  return tables;
}

inline std::string Int(uint64_t value, size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

inline std::string Data(char type, const std::string& body) {
  return "w" + std::string(24, '\0') + type + body;
}

inline std::string Keepalive(Lsn sent) { return "k" + Int(sent, 8) + Int(0, 8) + '\0'; }

inline std::string Begin(Lsn commit, uint32_t xid = 7, uint64_t time_us = 1) {
  return Data('B', Int(commit, 8) + Int(time_us, 8) + Int(xid, 4));
}

// The commit record is 10 bytes long.
inline std::string Commit(Lsn commit) {
  return Data('C', '\0' + Int(commit, 8) + Int(commit + 10, 8) + Int(1, 8));
}

// The Relation message: like a server before 18, it leaves out generated columns.
inline std::string Describe(const Relation& relation) {
  std::string columns;
  size_t count = 0;
  for (const Attribute& attribute : relation.attributes) {
    if (attribute.generated != '\0') continue;
    ++count;
    columns += static_cast<char>(relation.identity == 'f' || attribute.name == "id");
    columns += attribute.name + '\0' + Int(attribute.type, 4) + Int(0, 4);
  }
  return Data('R', Int(relation.oid, 4) + relation.schema + '\0' + relation.name + '\0' +
                       relation.identity + Int(count, 2) + columns);
}

inline std::string Value(const std::string& text) { return "t" + Int(text.size(), 4) + text; }

// `part` is N for a new row, K for an old key or O for an old row. A cell is a Value(), n or u.
inline std::string Tuple(char part, const std::vector<std::string>& cells) {
  std::string tuple = part + Int(cells.size(), 2);
  for (const std::string& cell : cells) tuple += cell;
  return tuple;
}

inline std::string RowChange(char type, const std::string& tuples, uint32_t oid = kOid) {
  return Data(type, Int(oid, 4) + tuples);
}

}  // namespace freshet::postgres::sample
