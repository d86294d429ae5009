#pragma once

#include <span>
#include <string_view>

namespace freshet::http {

struct EmbeddedFile {
  std::string_view name;
  std::string_view bytes;
};

// The console, its chart library and openapi.yaml. cmake/embed.cmake writes the definition.
std::span<const EmbeddedFile> EmbeddedFiles();

}  // namespace freshet::http
