#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.h"

// The documents that the search server refused, for commands. Thread-safe; they throw Error.
namespace freshet::search {

struct Rejection {
  std::string key;  // `<index>/<_id>`, as the pipeline names it.
  std::string reason;
  std::string record;  // The `_id` of this note.
};

// In the order of their keys.
std::vector<Rejection> ListRejections(const Config& config);
void DropRejections(const Config& config, std::span<const Rejection> rejections);

}  // namespace freshet::search
