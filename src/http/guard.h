#pragma once

#include <string_view>

#include "core/endpoint.h"
#include "http/route.h"

namespace freshet::http {

// Whether a name or a numeric address can only mean this machine.
bool IsLoopback(std::string_view host);

// Decides who is answered. Thread-safe.
//
//   - With a token, data goes to those who show it.
//   - Without one, on loopback, it goes to programs and to the console, but not to the pages of
//     other sites, which a browser on this machine would send here on their behalf.
//   - Without one, off loopback, only the probes are answered.
class Guard {
 public:
  // Throws kConfig if the token is unusable, or is missing where the config plainly wants the API.
  Guard(Endpoint address, bool on_loopback);

  // Throws HttpError.
  void Admit(const Request& request, Access access) const;

 private:
  bool has_token() const { return !address_.password.empty() || !address_.password_file.empty(); }
  Error LacksToken() const;
  std::string ReadToken() const;
  void RequireToken(const Request& request) const;

  Endpoint address_;
  bool on_loopback_;
};

}  // namespace freshet::http
