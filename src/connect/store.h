#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/config.h"
#include "connect/definition.h"

namespace freshet::connect {

// A file for each connector under `data_dir`, which only its owner can read. A change is whole and
// durable when its call returns.
class Store {
 public:
  explicit Store(const Config& config);

  // Makes no folder. Throws kConfig.
  std::vector<Definition> Load() const;

  // Both throw kUnavailable.
  void Save(const Definition& definition) const;
  void Remove(const std::string& name) const;

 private:
  std::filesystem::path PathOf(const std::string& name) const;

  std::filesystem::path folder_;
};

}  // namespace freshet::connect
