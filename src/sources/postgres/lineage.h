#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "core/schema.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/relation.h"

namespace freshet::postgres {

// Keeps a table's fingerprint through DDL that leaves its rows alone: a new empty partition, a new
// label in an enum, VACUUM FULL. The catalog of one moment cannot tell these from their harmful
// likes, so this is a note of how each table was before. It is stored as the comment on Freshet's
// own publication, where every process finds it, also after a failover.
class Lineage {
 public:
  // Text that Serialize() did not write is a note of no table, which at worst costs a rebuild.
  static Lineage Parse(std::string_view text);
  std::string Serialize() const;

  // Replaces the fingerprint that the catalog alone gave `table`. One that has changed since it was
  // noted gets a fingerprint that it has never had, until Next() has judged the change.
  void Apply(TableSchema& table) const;

  // Whether it is a note of exactly these tables, as they are.
  bool Describes(const TableList& tables) const;

  // The note for `tables`, which must have been read after they were published and their early
  // writers had ended.
  Lineage Next(Connection& connection, const TableList& tables) const;

 private:
  // Hashes of the fields of Relation.
  struct Member {
    std::string shape;
    std::string storage;
    std::string column_versions;

    bool operator==(const Member&) const = default;
  };

  struct Note {
    std::string fingerprint;
    std::string plain_fingerprint;  // These two as in TableDetail.
    std::string key;
    std::string labels;      // A hash of those of its columns' enums.
    LabelSteps label_steps;  // Never empty.
    std::map<uint32_t, Member> members;
  };

  static Note NoteOf(const TableDetail& table);
  static bool KeepsRows(Connection& connection, const Note& before, const TableDetail& table);

  std::map<uint32_t, Note> notes_;  // By the OID of the table.
};

}  // namespace freshet::postgres
