#pragma once

#include <memory>
#include <string>

#include "core/source.h"
#include "sources/mysql/connection.h"
#include "sources/mysql/gate.h"
#include "sources/mysql/position.h"

namespace freshet::mysql {

// See Source::OpenLog(). The reader has two connections: one for the log, one for questions.
std::unique_ptr<LogReader> OpenBinlog(const Endpoint& endpoint, const TableList& tables,
                                      const BinlogPosition& position,
                                      std::shared_ptr<Commits> own = std::make_shared<Commits>());

}  // namespace freshet::mysql
