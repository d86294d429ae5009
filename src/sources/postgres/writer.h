#pragma once

#include <memory>

#include "core/endpoint.h"
#include "core/writer.h"

namespace freshet::postgres {

std::unique_ptr<Writer> OpenPostgresWriter(const Endpoint& endpoint);

}  // namespace freshet::postgres
