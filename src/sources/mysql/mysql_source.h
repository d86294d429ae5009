#pragma once

#include <memory>

#include "core/source.h"

namespace freshet::mysql {

// MySQL or MariaDB, whichever answers. Connects to nothing until it is used.
std::unique_ptr<Source> MakeSource(const SourceOptions& options);

}  // namespace freshet::mysql
