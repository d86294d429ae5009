#include "http/guard.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "core/log.h"
#include "core/text.h"

namespace freshet::http {
namespace {

// Compares digests, so that the time tells neither the secret's bytes nor its length.
bool SameSecret(std::string_view one, std::string_view other) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    return bytes;
  };
  return CRYPTO_memcmp(digest(one).data(), digest(other).data(), SHA256_DIGEST_LENGTH) == 0;
}

std::string_view WithoutPort(std::string_view host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.substr(0, host.rfind(':'));
}

HttpError FromOtherSite() {
  return {403, "the request comes from another site's page",
          "use Freshet's own console, or call the API from a program"};
}

// A site can point a name of its own at 127.0.0.1, which makes its pages same-origin with us.
void RequireOwnOrigin(const Request& request, bool tls) {
  const std::string host = Lower(request.Header("host").value_or("localhost"));
  if (!IsLoopback(WithoutPort(host))) {
    throw HttpError(403, "the Host header does not name this machine",
                    "use localhost or 127.0.0.1; to be reached by another name, set `http.token`");
  }
  const std::optional<std::string> origin = request.Header("origin");
  if (origin && Lower(*origin) != (tls ? "https://" : "http://") + host) throw FromOtherSite();
}

}  // namespace

bool IsLoopback(std::string_view host) {
  const std::string text(host);
  if (text.find('\0') != text.npos) return false;
  if (in_addr v4{}; inet_pton(AF_INET, text.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  if (in6_addr v6{}; inet_pton(AF_INET6, text.c_str(), &v6) == 1) {
    return std::ranges::equal(v6.s6_addr, in6addr_loopback.s6_addr);
  }
  return text == "localhost";
}

Guard::Guard(Endpoint address, bool on_loopback)
    : address_(std::move(address)), on_loopback_(on_loopback) {
  if (has_token()) {
    ReadToken();
  } else if (!on_loopback_) {
    // A bare address is how a config asks for the probes alone.
    if (address_.tls.enabled) throw LacksToken();
    log::Warning("{}", LacksToken().Describe());
  }
}

void Guard::Admit(const Request& request, Access access) const {
  if (access == Access::kProbe) return;
  if (!has_token()) {
    if (!on_loopback_) throw HttpError(403, LacksToken().cause(), LacksToken().cure());
    RequireOwnOrigin(request, address_.tls.enabled);
  }
  if (access == Access::kPage) return;  // Another site may link to the console.
  const std::string site = request.Header("sec-fetch-site").value_or("none");
  if (site != "none" && site != "same-origin") throw FromOtherSite();
  if (has_token()) RequireToken(request);
}

Error Guard::LacksToken() const {
  return {ErrorKind::kConfig,
          "`http` listens off loopback, where all but /healthz and /readyz needs a token",
          fmt::format("write `http: {{listen: \"{}\", token: \"${{FRESHET_TOKEN}}\"}}`",
                      address_.Address())};
}

std::string Guard::ReadToken() const {
  std::string token = address_.ReadPassword();
  const auto travels = [](char c) { return c > ' ' && c <= '~'; };
  if (token.empty() || !std::ranges::all_of(token, travels)) {
    throw Error(ErrorKind::kConfig,
                "the token of `http` is empty, or has a space or a character outside ASCII",
                "use the output of `openssl rand -hex 32`");
  }
  return token;
}

void Guard::RequireToken(const Request& request) const {
  constexpr std::string_view kScheme = "bearer ";
  std::string token;
  try {
    token = ReadToken();
  } catch (const Error&) {
    throw HttpError(503, "the server cannot read its token", "restore the file `http.token_file`");
  }
  const std::string header = request.Header("authorization").value_or("");
  if (Lower(header).starts_with(kScheme) &&
      SameSecret(Trim(std::string_view(header).substr(kScheme.size())), token)) {
    return;
  }
  throw HttpError(401, header.empty() ? "the API needs a token" : "the token is wrong",
                  "send `Authorization: Bearer TOKEN`, with the token of `http` in the config");
}

}  // namespace freshet::http
