#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/writes/row_write.h"

// Write-behind writes as they are stored, in Redis and among the rejected. A write names its table
// and columns, so it needs neither the config nor the schema under which it was taken.
//
// Everything is a list of cells, packed as by Pack(). Bytes that are not throw kCorrupt.
//   entry:  write...
//   write:  version and verb ("1s"), scope, Redis key, row id, expected sum or NULL, fields
//   fields: (name, value or NULL)...
//   scope:  table, list of key columns, filter...
//   filter: column, "*" if any value passes, "-" if NULL does, value...
namespace freshet::gateway {

// Takes cells off the front of a packed list.
class CellReader {
 public:
  explicit CellReader(std::string_view packed) : rest_(packed) {}

  bool done() const { return rest_.empty(); }
  Cell Next();
  std::string_view Text() { return Next().text(); }

 private:
  std::string_view rest_;
};

// Points into the bytes that it was read from.
struct QueuedWrite {
  std::string_view bytes;
  Verb verb = Verb::kSet;
  std::string_view descriptor;
  std::string_view key;
  std::string_view row_id;
  Cell expected_sum;  // What an addition came to when it was taken.
  std::string_view fields;

  static QueuedWrite Parse(std::string_view bytes);
  std::string_view table() const { return CellReader(descriptor).Text(); }
};

// One entry of the queue: the writes that a gateway appended at once.
struct QueueEntry {
  std::string id;  // In the stream.
  // Each process numbers its writes from 1 on, under a random epoch. No number is used twice,
  // whatever happens to Redis, so the last number applied is all that the database need remember.
  std::string epoch;
  uint64_t first_offset = 0;
  std::string bytes;

  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (CellReader writes(bytes); !writes.done();) visit(QueuedWrite::Parse(writes.Text()));
  }
};

using QueueEntryPtr = std::shared_ptr<const QueueEntry>;

// Appends `write` to the bytes of an entry.
void AppendQueued(const RowWrite& write, std::string_view key, std::string& bytes);

std::string DescribeScope(const Scope& scope);

// The reverse of the two above. They throw kSchemaChanged if a column has gone.
Scope BindScope(std::string_view descriptor, std::shared_ptr<const TableSchema> table);
RowWrite BindWrite(const QueuedWrite& queued, const Scope& scope, Arena& arena);

}  // namespace freshet::gateway
