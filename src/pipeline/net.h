#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/batch.h"
#include "core/schema.h"

namespace freshet {

// What a run of changes comes to for one value of a table's key.
struct NetRow {
  static constexpr uint32_t kNoOrigin = UINT32_MAX;

  uint32_t table = 0;
  std::string_view key;    // Packed.
  Cell* before = nullptr;  // The row that had the key before the run, if one did.
  Cell* after = nullptr;   // The row that has it now, if one does.
  // The NetRow whose `before` the Unchanged cells of `after` are unchanged from. It is another one
  // when the row has moved between keys.
  uint32_t origin = kNoOrigin;
  bool patched = false;  // The sink keeps the Unchanged cells of `after`, and takes the rest.
};

// Whether `columns` are the same in both of a row's images. `unmoved` says that they are images of
// one row, so that Unchanged cells refer to `before`.
bool SameInBoth(const NetRow& row, bool unmoved, const ColumnIds& columns);

// Folds changes into one NetRow for each key, filling holes from earlier changes where it can. A
// hot row is then written once, and keys that swap cannot overwrite each other.
class Net {
 public:
  explicit Net(const TableList& tables) : tables_(tables) {}

  // Any change but kReset. Its cells are edited in place, and must outlive Clear().
  void Add(const Change& change);

  std::vector<NetRow>& rows() { return rows_; }
  void Clear();

 private:
  // The row's number, and whether it is new.
  std::pair<uint32_t, bool> Find(uint32_t table, Row row);
  void AddUpdate(const Change& change);

  const TableList& tables_;
  Arena arena_;
  std::vector<NetRow> rows_;
  absl::flat_hash_map<std::string_view, uint32_t> numbers_;
  std::string name_;
};

}  // namespace freshet
