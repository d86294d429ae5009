#pragma once

#include <memory>

#include "core/writer.h"
#include "sources/postgres/shared_state.h"

namespace freshet::postgres {

std::unique_ptr<Writer> OpenPostgresWriter(std::shared_ptr<SharedState> shared);

}  // namespace freshet::postgres
