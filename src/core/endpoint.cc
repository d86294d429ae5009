#include "core/endpoint.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <memory>

#include "core/error.h"
#include "core/text.h"

namespace freshet {
namespace {

std::string UrlPart(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, 0) != CURLUE_OK) return {};
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text;
}

std::string PercentDecoded(std::string_view encoded) {
  if (encoded.empty()) return {};
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> text(
      curl_easy_unescape(nullptr, encoded.data(), static_cast<int>(encoded.size()), &size),
      curl_free);
  return {text.get(), static_cast<size_t>(size)};
}

}  // namespace

Endpoint Endpoint::Parse(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode code =
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME);
  const std::string path = UrlPart(parsed.get(), CURLUPART_PATH);
  // A password with a bare # or / can still parse, with its tail taken for another part.
  const bool split_password = url.find('#') != std::string::npos || path.find('@') != path.npos;
  if (code != CURLUE_OK || split_password) {
    throw Error(ErrorKind::kConfig,
                fmt::format("not a valid URL: {}",
                            code == CURLUE_OK ? "it has a stray # or @" : curl_url_strerror(code)),
                "write scheme://user:password@host:port/database, with any of @ / ? # % and space "
                "in the password percent-encoded (@ is %40)");
  }
  Endpoint endpoint;
  endpoint.scheme = UrlPart(parsed.get(), CURLUPART_SCHEME);
  endpoint.host = UrlPart(parsed.get(), CURLUPART_HOST);
  if (endpoint.host.starts_with('[')) {
    endpoint.host = endpoint.host.substr(1, endpoint.host.size() - 2);
  }
  endpoint.port = ParseNumber<uint16_t>(UrlPart(parsed.get(), CURLUPART_PORT)).value_or(0);
  endpoint.user = PercentDecoded(UrlPart(parsed.get(), CURLUPART_USER));
  endpoint.password = PercentDecoded(UrlPart(parsed.get(), CURLUPART_PASSWORD));
  endpoint.database = PercentDecoded(std::string_view(path).substr(path.empty() ? 0 : 1));
  const std::string query = UrlPart(parsed.get(), CURLUPART_QUERY);
  for (const std::string_view pair : Split(query, '&')) {
    const size_t equals = pair.find('=');
    endpoint.options[PercentDecoded(pair.substr(0, equals))] =
        equals == pair.npos ? "" : PercentDecoded(pair.substr(equals + 1));
  }
  return endpoint;
}

std::string Endpoint::ReadPassword() const {
  if (password_file.empty()) return password;
  std::string text = ReadFile(password_file);
  while (text.ends_with('\n') || text.ends_with('\r')) text.pop_back();
  return text;
}

std::string Endpoint::Address() const {
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

}  // namespace freshet
