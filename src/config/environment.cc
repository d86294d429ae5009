#include "config/environment.h"

#include <fmt/core.h>

#include <cstdlib>

#include "core/endpoint.h"
#include "core/error.h"

namespace freshet {

std::string ExpandEnvironment(std::string_view text) {
  const size_t scheme_end = text.find("://");
  const size_t login_end = text.rfind('@');
  const bool has_login = login_end != text.npos && text.find(' ') > scheme_end;
  std::string out;
  size_t done = 0;
  for (size_t at = text.find("${"); at != text.npos; at = text.find("${", done)) {
    if (at > done && text[at - 1] == '$') {
      out.append(text.substr(done, at - done)).push_back('{');
      done = at + 2;
      continue;
    }
    const size_t close = text.find('}', at);
    if (close == text.npos) {
      throw Error(ErrorKind::kConfig, "a ${ is never closed",
                  "write ${NAME}, or $${ for the characters themselves");
    }
    const std::string name(text.substr(at + 2, close - at - 2));
    const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): never set
    if (value == nullptr) {
      throw Error(ErrorKind::kConfig, fmt::format("the environment variable {} is not set", name),
                  fmt::format("export {}=..., or write $${{ for the characters themselves", name));
    }
    out.append(text.substr(done, at - done));
    if (has_login && scheme_end < at && at < login_end) {
      out += PercentEncoded(value);
    } else {
      out += value;
    }
    done = close + 1;
  }
  return out.append(text.substr(done));
}

}  // namespace freshet
