#include <map>

#include "http/embedded_files.h"
#include "http/routes.h"

namespace freshet::http {
namespace {

constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

std::string ContentTypeOf(std::string_view name) {
  static const std::map<std::string_view, std::string> types{
      {".css", "text/css; charset=utf-8"},
      {".html", "text/html; charset=utf-8"},
      {".js", "text/javascript; charset=utf-8"},
      {".yaml", "application/yaml"},
      {".svg", "image/svg+xml"}};
  return types.at(name.substr(name.rfind('.')));
}

std::string PathOf(std::string_view name) {
  if (name == "index.html") return "/";
  return std::string(name == "openapi.yaml" ? "/" : "/console/").append(name);
}

}  // namespace

Routes FileRoutes() {
  Routes routes;
  for (const EmbeddedFile& file : EmbeddedFiles()) {
    const auto serve = [file, type = ContentTypeOf(file.name)](const Request&) {
      return Reply{.content_type = type,
                   .body = std::string(file.bytes),
                   .headers = {{"Content-Security-Policy", std::string(kContentSecurityPolicy)}}};
    };
    routes.push_back({"GET", PathOf(file.name), {}, serve, Access::kPage});
  }
  return routes;
}

}  // namespace freshet::http
