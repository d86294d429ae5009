#pragma once

#include <memory>

#include "core/primary.h"
#include "core/writer.h"

namespace freshet::mysql {

std::unique_ptr<Writer> OpenMysqlWriter(const Primary& primary);

}  // namespace freshet::mysql
