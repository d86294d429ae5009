#pragma once

#include <memory>

#include "core/primary.h"
#include "core/writer.h"

namespace freshet::postgres {

std::unique_ptr<Writer> OpenPostgresWriter(const Primary& primary);

}  // namespace freshet::postgres
