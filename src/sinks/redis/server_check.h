#pragma once

#include <vector>

#include "config/config.h"
#include "redis/router.h"
#include "views/plan.h"

namespace freshet::redis {

// What would keep this Redis from holding `plan` as promised: its version, role and eviction
// policy, on each primary. Goes by INFO, since managed services refuse CONFIG.
std::vector<Error> CheckServer(Router& router, const Config& config, const Plan& plan);

// What the login may not do, of what the sink needs. Writes nothing.
std::vector<Error> CheckPermissions(Router& router, const Config& config, const Plan& plan);

// Whether Redis would take `words` from this login: it vets a command as it joins a MULTI block,
// which is then discarded.
bool WouldAccept(Router& router, std::initializer_list<std::string_view> words);

}  // namespace freshet::redis
