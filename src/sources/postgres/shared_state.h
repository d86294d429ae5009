#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "core/primary.h"
#include "core/source.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/gate.h"
#include "sources/postgres/publication.h"
#include "sources/postgres/writers.h"

namespace freshet::postgres {

// What the connections of one Source share. A wait that ends in kBusy is kept here, so that the
// next attempt goes on with it, on whichever connection.
struct SharedState {
  explicit SharedState(SourceOptions source) : options(std::move(source)) {}

  bool owns_publication() const { return options.publication.empty(); }
  std::string publication() const {
    return owns_publication() ? ObjectName(options.pipeline) : options.publication;
  }

  const SourceOptions options;
  HostList hosts{options.endpoint, Connection::TakesWrites};
  // The server could not decode from the slot, although it lists it as sound.
  std::atomic<bool> slot_failed = false;

  Commits own_commits;

  std::mutex mutex;  // Guards the rest.
  EarlyWriters early_writers;
  std::unique_ptr<Connection> slot_maker;  // Set while a slot is being made.
};

}  // namespace freshet::postgres
