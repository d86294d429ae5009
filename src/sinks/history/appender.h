#pragma once

#include "sinks/history/file.h"
#include "sinks/history/writes.h"

namespace freshet::history {

// Stores `writes` at the end of the history, inside the caller's transaction. `whole_source` says
// that no other part writes to the file, so that a table left out of `writes.tables` is let go.
void AppendWrites(Connection& db, State& state, const Writes& writes, bool whole_source);

}  // namespace freshet::history
