#include "core/endpoint.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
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

// Takes the hosts after the first out of `url`, which is more than a URL parser accepts.
std::vector<Host> CutOtherHosts(std::string& url) {
  const size_t scheme_end = url.find("://");
  if (scheme_end == url.npos) return {};
  const size_t end = std::min(url.find_first_of("/?", scheme_end + 3), url.size());
  if (url.find('@', end) != url.npos) return {};  // A password has been split: an error follows.
  const size_t login_end = url.rfind('@', end);
  const size_t comma = url.find(',', login_end == url.npos ? 0 : login_end);
  if (comma >= end) return {};
  std::vector<Host> hosts;
  for (const auto text : Split(std::string_view(url).substr(comma + 1, end - comma - 1), ',')) {
    hosts.push_back(Host::Parse(Trim(text)));
  }
  url.erase(comma, end - comma);
  return hosts;
}

}  // namespace

std::string PercentDecoded(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  return {decoded.get(), static_cast<size_t>(size)};
}

std::string PercentEncoded(std::string_view text) {
  if (text.empty()) return {};
  const std::unique_ptr<char, decltype(&curl_free)> encoded(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return encoded.get();
}

Host Host::Parse(std::string_view text) {
  const size_t colon = text.ends_with(']') ? text.npos : text.rfind(':');
  std::string_view name = text.substr(0, colon);
  if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
  const auto port = colon == text.npos ? 0 : ParseNumber<uint16_t>(text.substr(colon + 1));
  if (!port || name.empty() || name.find_first_of("/@ ") != name.npos) {
    throw Error(ErrorKind::kConfig, "not a host and port", "write host:port, such as db1:3306");
  }
  return {std::string(name), *port};
}

std::string Host::Address() const {
  if (name.find(':') != std::string::npos) return fmt::format("[{}]:{}", name, port);
  return fmt::format("{}:{}", name, port);
}

Endpoint Endpoint::Parse(const std::string& url) {
  std::string single = url;
  Endpoint endpoint{.other_hosts = CutOtherHosts(single)};
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode code =
      curl_url_set(parsed.get(), CURLUPART_URL, single.c_str(), CURLU_NON_SUPPORT_SCHEME);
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

std::vector<Host> Endpoint::Hosts() const {
  std::vector<Host> hosts{{host, port}};
  hosts.insert(hosts.end(), other_hosts.begin(), other_hosts.end());
  return hosts;
}

void Endpoint::SetDefaultPort(uint16_t default_port) {
  if (port == 0) port = default_port;
  for (Host& other : other_hosts) {
    if (other.port == 0) other.port = default_port;
  }
}

}  // namespace freshet
