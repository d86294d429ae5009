#pragma once

#include <memory>

#include "core/endpoint.h"
#include "core/writer.h"

namespace freshet::mysql {

std::unique_ptr<Writer> OpenMysqlWriter(const Endpoint& endpoint);

}  // namespace freshet::mysql
