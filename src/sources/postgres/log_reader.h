#pragma once

#include <memory>

#include "core/source.h"
#include "sources/postgres/position.h"
#include "sources/postgres/shared_state.h"

namespace freshet::postgres {

// Takes over the pipeline's slot and streams from it. It holds two connections: one for the log,
// and one for the gate and for generated columns.
std::unique_ptr<LogReader> OpenLogReader(std::shared_ptr<SharedState> shared,
                                         const TableList& tables, const LogPlace& from);

}  // namespace freshet::postgres
