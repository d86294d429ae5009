#pragma once

#include <memory>
#include <string>

#include "core/primary.h"
#include "core/source.h"

namespace freshet::mysql {

// A named lock, which needs no grant.
std::unique_ptr<Lease> OpenMysqlLease(const Primary& primary, const std::string& pipeline);

}  // namespace freshet::mysql
