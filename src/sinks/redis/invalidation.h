#pragma once

#include <string>
#include <string_view>

#include "sinks/redis/transaction.h"
#include "views/view.h"

namespace freshet::redis {

// Adds to `chain` what ends the life of `key`, which an application filled under `rule`, and voids
// the loads of it that are under way. `own_prefix` is Config::OwnPrefix().
void Invalidate(TransactionChain& chain, const std::string& own_prefix, const View& rule,
                std::string_view key);

}  // namespace freshet::redis
