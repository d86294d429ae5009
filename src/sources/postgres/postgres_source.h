#pragma once

#include <memory>

#include "core/source.h"

namespace freshet::postgres {

// PostgreSQL, through pgoutput. Connects to nothing until it is used.
std::unique_ptr<Source> MakeSource(const SourceOptions& options);

}  // namespace freshet::postgres
