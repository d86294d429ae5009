#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

#include "config/config.h"

namespace freshet::config {

// The one YAML document in `text`, or a null node. Throws kConfig with a line of `config`'s file.
YAML::Node ParseDocument(const Config& config, const std::string& text);

}  // namespace freshet::config
