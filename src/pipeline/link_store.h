#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/context.h"

namespace freshet {

// An index of the rows that cascades can reach, kept in the sink and so always as of its position.
// The database cannot serve: by the time the log shows a parent's deletion, its children are gone.
//
// Each row of a table with parents has one string under its key, and one under the value of each of
// its foreign keys. A string is a prefix to find it by, then the row's packed link_columns.
class LinkStore {
 public:
  explicit LinkStore(Context& context) : context_(context) {}

  std::string KeyPrefix(uint32_t table, Row row) const;
  // For the children that `columns` of `row` refer to, or are referred to by. They must be values.
  std::string Prefix(const Link& link, Row row, const ColumnIds& columns);

  // Prefix() and Find() each cost a round trip, unless what they need was wanted and then fetched.
  void WantCollated(const Link& link, Row row, const ColumnIds& columns);
  void FetchCollated();
  void Want(uint32_t table, std::string prefix);
  void Fetch();

  // Rows with link_columns set and the rest unknown. Nothing if they are lost, or too many.
  std::optional<std::vector<Cell*>> Find(uint32_t table, const std::string& prefix);

  // `row`'s link_columns must have no holes.
  void Set(uint32_t table, Row row, bool present);
  void Reset(uint32_t table);

  // Stages what was Set(), and frees the rows that Find() gave.
  void Flush();
  // What has been staged is in the sink.
  void Committed();

  Arena& arena() { return arena_; }

 private:
  using Edits = std::map<std::string, bool>;

  struct Table {
    bool reset = false;  // In the coming commit, so the sink's set counts for nothing.
    Edits staged;
    Edits pending;
    std::vector<std::string> wanted;
    absl::flat_hash_map<std::string, std::optional<std::vector<std::string>>> fetched;
  };

  struct Collated {
    std::vector<std::string> wanted;
    absl::flat_hash_map<std::string, std::string> keys;
  };

  Context& context_;
  std::map<uint32_t, Table> tables_;
  std::map<const Column*, Collated> collated_;
  Arena arena_;
  size_t fetched_links_ = 0;
};

}  // namespace freshet
