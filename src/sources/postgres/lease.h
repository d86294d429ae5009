#pragma once

#include <memory>
#include <string>

#include "core/primary.h"
#include "core/source.h"

namespace freshet::postgres {

// An advisory lock, which belongs to one database and needs no grant.
std::unique_ptr<Lease> OpenPostgresLease(const Primary& primary, const std::string& pipeline);

}  // namespace freshet::postgres
