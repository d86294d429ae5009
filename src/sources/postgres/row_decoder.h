#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/batch.h"
#include "core/byte_reader.h"
#include "sources/postgres/layout.h"

namespace freshet::postgres {

// A generated cell that the log left out, in a row that has all of its inputs.
struct MissingCell {
  const Layout* layout;
  const Formula* formula;
  Cell* row;
  size_t change;  // Index into Batch::changes.
};

// Turns the pgoutput messages (protocol 1) that describe relations and rows into changes. Each
// call takes a message without its type byte, and throws kCorrupt if it is malformed.
class RowDecoder {
 public:
  explicit RowDecoder(const TableList& tables);

  // Returns whether a followed relation has another shape than the catalog gave it.
  bool ReadRelation(ByteReader message);
  // `type` is I, U or D.
  void ReadRow(char type, Lsn lsn, ByteReader message, Batch& batch);
  void ReadTruncate(ByteReader message, Batch& batch);

  void BeginTransaction() { ++transaction_; }

  // For the caller to fill in and clear, before the batch is used.
  std::vector<MissingCell>& missing() { return missing_; }

 private:
  // A column as the log sends it.
  struct WireColumn {
    static constexpr uint32_t kUnused = UINT32_MAX;

    std::string_view name;  // Valid only while its Relation message is being read.
    uint32_t type = 0;
    bool in_identity = false;
    bool binary = false;
    uint32_t cell = kUnused;
  };

  // Leads the rows of a relation, in the shape last announced, into one followed table.
  struct Route {
    const Layout* layout = nullptr;
    std::vector<WireColumn> columns;
    std::vector<const Formula*> unsent;
    bool fits = true;
    bool keyed = true;  // It gives the key, if not every other column.
  };

  static Route MakeRoute(const Layout& layout, std::vector<WireColumn> columns);
  static bool Connect(uint32_t cell, bool full_identity, Route& route);
  static Cell* ReadTuple(const Route& route, bool key_only, ByteReader& message, Arena& arena);
  static Change ReadChange(const Route& route, char type, ByteReader message, Arena& arena);

  const std::vector<Route>& RoutesOf(ByteReader& message) const;
  void Emit(const Route& route, Change change, Batch& batch);
  void NoteMissing(const Route& route, Cell* row, size_t change);
  void Reset(uint32_t table, Batch& batch);

  std::vector<Layout> layouts_;
  std::unordered_multimap<uint32_t, const Layout*> layouts_by_oid_;
  std::unordered_map<uint32_t, std::vector<Route>> routes_;
  std::vector<MissingCell> missing_;
  std::vector<uint64_t> reset_in_;  // By table: the last transaction whose rows did not fit.
  uint64_t transaction_ = 1;
};

[[noreturn]] void ThrowBadMessage(std::string_view fault);

}  // namespace freshet::postgres
