#pragma once

#include <map>
#include <string>
#include <vector>

#include "redis/router.h"
#include "sinks/redis/event_records.h"

namespace freshet::redis {

// Keeps a stream on a Cluster from getting a change twice. A commit that was cut short may have
// added entries, and the next session reads their changes again. Each stream got them in order, so
// it has all up to its newest, and that is found among them by its place in the log.
//
// An entry is left out only on the evidence of the stream itself, so none can be lost.
class StreamRepeats {
 public:
  struct Entry {
    const View* feed = nullptr;
    std::string field;
    std::string value;
  };
  using Streams = std::map<std::string, std::vector<Entry>>;  // By key.

  // Takes the entries of a session's first commit that has any.
  void Hold(const View& feed, const EventRecord& record);
  bool empty() const { return held_.empty(); }

  // Gives up what it holds, less what the streams have. Throws as `router` does.
  Streams TakeNew(Router& router);

 private:
  Streams held_;
};

}  // namespace freshet::redis
