#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "sinks/kurrentdb/record.h"
#include "sinks/kurrentdb/store.h"

namespace freshet::kurrentdb {

// Brings records into their streams once each and in order, although a process that was killed, or
// that has been replaced and does not know it yet, may have stored some of them.
//
// Every append names the revision that it expects: one remembered, a guess that there is no stream,
// or else that of the stream's last event, read just before. So nothing is ever put after an event
// that has not been looked at. Of the records for a stream that has been read,
//   - a change is left out if the stream has its id. Marks say how far back to look;
//   - a row read from the table is left out if the event before it has the same state.
class Appender {
 public:
  // `fence` throws if this process no longer leads. It is called after revisions have been read
  // and before they are used, so that a replaced process cannot follow its successor's events.
  Appender(Store& store, std::function<void()> fence, size_t remembered_streams)
      : store_(store), fence_(std::move(fence)), remembered_streams_(remembered_streams) {}

  // Returns once the records are durable, with one record of each stream that has a tombstone.
  std::vector<const Record*> Write(std::span<const Record> records);

 private:
  struct Pending;
  struct Search;
  struct Remembered {
    uint64_t stream_hash = 0;
    uint64_t revision = 0;
  };

  void WriteTogether(std::span<const Record> records);
  std::vector<Pending> Group(std::span<const Record> records);
  void Resolve(std::vector<Pending>& streams);
  void AppendNext(std::vector<Pending>& streams);
  void Settle(Pending& pending, const AppendRequest& request, const AppendResult& result);
  Remembered& SlotFor(uint64_t stream_hash);

  Store& store_;
  std::function<void()> fence_;
  size_t remembered_streams_;
  std::vector<Remembered> remembered_;  // By hash; a stream displaces the one that had its slot.
  std::vector<const Record*> refused_;
};

}  // namespace freshet::kurrentdb
