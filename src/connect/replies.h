#pragma once

#include <string>
#include <string_view>

#include "connect/worker.h"

// The bodies of Kafka Connect's replies. None holds a password. `worker` is this process's address.
namespace freshet::connect {

std::string ConfigJson(const Description& connector);
std::string InfoJson(const Description& connector);
std::string StatusJson(const Description& connector, std::string_view worker);
std::string TasksJson(const Description& connector);
std::string TaskStatusJson(const Description& connector, std::string_view worker);

std::string PluginsJson();
std::string ValidationJson(const Plugin& plugin, const Settings& settings,
                           const Problems& problems);
std::string ErrorJson(int status, std::string_view message);

}  // namespace freshet::connect
