#pragma once

#include <memory>

#include "http/api.h"
#include "http/rejections.h"

// The parts of AllRoutes(), each in the file of its name.
namespace freshet::http {

Routes StatusRoutes(const Served& served);
Routes KeyRoutes(const Served& served);
Routes InspectRoutes(const Served& served);
Routes CacheRoutes(const Served& served, std::shared_ptr<Rejections> rejections);
Routes MetricsRoutes(const Served& served, std::shared_ptr<const Rejections> rejections);
Routes SearchRoutes(const Served& served);
Routes ConnectorRoutes(const Served& served);
Routes FileRoutes();

}  // namespace freshet::http
