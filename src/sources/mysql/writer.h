#pragma once

#include <memory>

#include "core/primary.h"
#include "core/writer.h"
#include "sources/mysql/gate.h"

namespace freshet::mysql {

std::unique_ptr<Writer> OpenMysqlWriter(const Primary& primary, std::shared_ptr<Commits> own);

}  // namespace freshet::mysql
