#pragma once

#include <string>

#include "core/row.h"
#include "http/route.h"
#include "service/deployment.h"

namespace freshet::http {

// The routes under /v1/history (docs/history.md). They answer 404 if the config has no history.
// `deployment` must outlive them.
Routes HistoryRoutes(const Deployment& deployment);

// What `key` takes for the row with these primary-key values.
std::string HistoryKey(const Key& values);

}  // namespace freshet::http
