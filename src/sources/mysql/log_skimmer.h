#pragma once

#include "sources/mysql/dump_stream.h"
#include "sources/mysql/live_facts.h"

namespace freshet::mysql {

// Walks the log a group at a time, and decodes no rows. Throws as DumpStream does.
class LogSkimmer {
 public:
  // `connection` must outlive this object.
  LogSkimmer(const Endpoint& endpoint, Connection& connection, const Place& from)
      : facts_(connection),
        no_tables_({}, connection.flavor(), false, facts_),
        decoder_(connection.flavor(), no_tables_, facts_, std::nullopt),
        stream_(endpoint) {
    stream_.StartAt(from);
    Next();
  }

  // Blocks until there is another.
  const Group& Next() {
    stream_.AwaitGroup(decoder_);
    return decoder_.group();
  }

  const Place& place() const { return decoder_.place(); }

 private:
  LiveFacts facts_;
  FollowedTables no_tables_;
  LogDecoder decoder_;
  DumpStream stream_;
};

}  // namespace freshet::mysql
