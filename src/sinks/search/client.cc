#include "sinks/search/client.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace freshet::search {
namespace {

constexpr long kConnectSeconds = 3;
// A server closes the connection on a body that is too large, and its reply is then lost.
constexpr size_t kAskFirstBytes = size_t{16} << 20;
constexpr size_t kMostReasonBytes = 400;

size_t AppendReply(const char* bytes, size_t /*one*/, size_t size, void* reply) {
  static_cast<std::string*>(reply)->append(bytes, size);
  return size;
}

int IsCancelled(void* flag, curl_off_t /*a*/, curl_off_t /*b*/, curl_off_t /*c*/,
                curl_off_t /*d*/) {
  return static_cast<const std::atomic<bool>*>(flag)->load() ? 1 : 0;
}

std::string ReadApiKey(const SearchConfig& config) {
  std::string key(
      Trim(config.api_key_file.empty() ? config.api_key : ReadFile(config.api_key_file)));
  if (Printable(key) != key) {
    throw Error(ErrorKind::kConfig, "the search API key is not one line of ASCII",
                "give the key's `encoded` form");
  }
  return key;
}

}  // namespace

std::string_view TextAt(Json json, std::string_view pointer) {
  std::string_view text;
  return json.at_pointer(pointer).get(text) == simdjson::SUCCESS ? text : std::string_view();
}

uint64_t NumberAt(Json json, std::string_view pointer) {
  uint64_t number = 0;
  return json.at_pointer(pointer).get(number) == simdjson::SUCCESS ? number : 0;
}

std::vector<Json> ItemsAt(Json json, std::string_view pointer) {
  std::vector<Json> items;
  simdjson::dom::array array;
  if (json.at_pointer(pointer).get(array) != simdjson::SUCCESS) return items;
  for (const Json item : array) items.push_back(item);
  return items;
}

std::vector<std::pair<std::string_view, Json>> MembersAt(Json json, std::string_view pointer) {
  std::vector<std::pair<std::string_view, Json>> members;
  simdjson::dom::object object;
  if (json.at_pointer(pointer).get(object) != simdjson::SUCCESS) return members;
  for (const auto [name, value] : object) members.emplace_back(name, value);
  return members;
}

bool IsPassing(uint64_t status) { return status == 429 || (status >= 502 && status <= 504); }

Client::Client(const SearchConfig& config, const std::atomic<bool>* cancelled)
    : config_(config),
      cancelled_(cancelled),
      hosts_(config.endpoint.Hosts()),
      curl_error_(CURL_ERROR_SIZE),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  for (const std::string_view step : Split(config.endpoint.database, '/')) {
    base_path_ += "/" + PercentEncoded(step);
  }
  Set(CURLOPT_NOSIGNAL, 1L);
  Set(CURLOPT_PROXY, "");  // Rows and passwords go where the config says, whatever the environment.
  Set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);

  Set(CURLOPT_UPLOAD_BUFFERSIZE, 1L << 19);
  Set(CURLOPT_ERRORBUFFER, curl_error_.data());
  Set(CURLOPT_WRITEFUNCTION, AppendReply);
  if (cancelled != nullptr) {
    Set(CURLOPT_XFERINFOFUNCTION, IsCancelled);
    Set(CURLOPT_XFERINFODATA, cancelled);
    Set(CURLOPT_NOPROGRESS, 0L);
  }
  const Tls& tls = config.endpoint.tls;
  if (!tls.ca_file.empty()) {
    Set(CURLOPT_CAINFO, tls.ca_file.c_str());
    Set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));  // Or the system's would count too.
  }
  if (!tls.cert_file.empty()) {
    Set(CURLOPT_SSLCERT, tls.cert_file.c_str());
    Set(CURLOPT_SSLKEY, tls.key_file.c_str());
    Set(CURLOPT_KEYPASSWD, "");  // Or OpenSSL would ask the terminal for it.
  }
}

Client::Headers Client::LogIn(std::string_view path, size_t body_bytes) {
  Headers headers(
      curl_slist_append(nullptr, path.starts_with("/_bulk") ? "Content-Type: application/x-ndjson"
                                                            : "Content-Type: application/json"),
      curl_slist_free_all);
  curl_slist_append(headers.get(),
                    body_bytes > kAskFirstBytes ? "Expect: 100-continue" : "Expect:");
  if (const std::string key = ReadApiKey(config_); !key.empty()) {
    curl_slist_append(headers.get(), ("Authorization: ApiKey " + key).c_str());
  } else if (!config_.endpoint.user.empty()) {
    Set(CURLOPT_USERNAME, config_.endpoint.user.c_str());
    Set(CURLOPT_PASSWORD, config_.endpoint.ReadPassword().c_str());
  }
  return headers;
}

uint64_t Client::SendOnce(const char* method, const std::string& path, std::string_view body) {
  if (cancelled_ != nullptr && *cancelled_) throw Unreachable(CURLE_ABORTED_BY_CALLBACK);
  status_ = 0;
  request_ = fmt::format("{} {}", method, path.substr(0, path.find('?')));
  const Headers headers = LogIn(path, body.size());
  Set(CURLOPT_HTTPHEADER, headers.get());
  Set(CURLOPT_WRITEDATA, &reply_);
  if (body.empty()) {
    Set(CURLOPT_HTTPGET, 1L);
  } else {
    Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    Set(CURLOPT_POSTFIELDS, body.data());
  }
  Set(CURLOPT_CUSTOMREQUEST, method);
  Set(CURLOPT_TIMEOUT, long{(method == std::string_view("GET") ? kLongestRead : longest_).count()});
  const Endpoint& endpoint = config_.endpoint;
  for (size_t tries = 1;; ++tries) {
    Set(CURLOPT_URL, fmt::format("{}://{}{}{}", endpoint.tls.enabled ? "https" : "http", Address(),
                                 base_path_, path)
                         .c_str());
    reply_.clear();
    const CURLcode code = curl_easy_perform(curl_.get());
    if (code == CURLE_OK) break;
    long sent_bytes = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_REQUEST_SIZE, &sent_bytes);
    if (sent_bytes > 0 || tries == hosts_.size()) throw Unreachable(code);
    host_ = (host_ + 1) % hosts_.size();
  }
  long status = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
  status_ = static_cast<uint64_t>(status);
  return status_;
}

uint64_t Client::Send(const char* method, const std::string& path, std::string_view body) {
  for (Backoff backoff = NewBackoff();
       IsPassing(SendOnce(method, path, body)) && backoff.Pause();) {
  }
  return status_;
}

Json Client::Call(const char* method, const std::string& path, std::string_view body) {
  Send(method, path, body);
  if (!ok()) throw Failure();
  return Parse();
}

simdjson::padded_string_view Client::Padded() {
  reply_.reserve(reply_.size() + simdjson::SIMDJSON_PADDING);
  return simdjson::padded_string_view(reply_.data(), reply_.size(), reply_.capacity());
}

Json Client::Parse() {
  Json json;
  simdjson::error_code error = parser_.parse(reply_).get(json);
  if (error == simdjson::STRING_ERROR) {
    // A reason may quote half of a surrogate pair, which the parser refuses.
    absl::StrReplaceAll({{"\\uD", "\\u0"}, {"\\ud", "\\u0"}}, &reply_);
    error = parser_.parse(reply_).get(json);
  }
  if (error != simdjson::SUCCESS) throw Unreadable();
  return json;
}

std::string Client::ErrorType() {
  Json json;
  if (parser_.parse(reply_).get(json) != simdjson::SUCCESS) return {};
  return std::string(TextAt(json, "/error/type"));
}

Error Client::Unreadable() const {
  return {ErrorKind::kUnavailable,
          fmt::format("the reply of {} to {} is not a search server's", Address(), request_),
          "check that `search.url` is the HTTP address of OpenSearch or Elasticsearch"};
}

std::string Client::Reason() {
  Json json;
  if (parser_.parse(reply_).get(json) != simdjson::SUCCESS) return {};
  std::string pointer = "/error";
  while (!TextAt(json, pointer + "/caused_by/reason").empty()) pointer += "/caused_by";
  return Printable(TextAt(json, pointer + "/reason").substr(0, kMostReasonBytes));
}

Error Client::Failure() {
  if (status_ == 401) {
    return {ErrorKind::kConfig, fmt::format("the search server {} refused the login", Address()),
            "check `user` and `password`, or `api_key`, under `search`"};
  }
  std::string cause =
      fmt::format("the search server {} answered {} with {}", Address(), request_, status_);
  if (const std::string reason = Reason(); !reason.empty()) cause += ": " + reason;
  if (status_ == 403) {
    return {ErrorKind::kConfig, cause,
            "grant what docs/search.md lists, or lift the index's block"};
  }
  if (status_ == 400) {
    return {ErrorKind::kConfig, cause, "correct that, in the server or under `search`"};
  }
  return {ErrorKind::kUnavailable, cause,
          status_ == 429 ? "give the cluster more capacity or disk space"
                         : "check `search.url` and the cluster's health"};
}

Error Client::Unreachable(CURLcode code) const {
  const char* const detail = curl_error_[0] == '\0' ? curl_easy_strerror(code) : curl_error_.data();
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
      code == CURLE_SSL_CERTPROBLEM) {
    return {ErrorKind::kConfig,
            fmt::format("TLS with the search server {} failed: {}", Address(), detail),
            "check the files under `search.tls`, and that the server's certificate is in date and "
            "has the URL's host name"};
  }
  // How long it took would make each failure seem a new one.
  const bool timed = code == CURLE_OPERATION_TIMEDOUT || code == CURLE_COULDNT_CONNECT;
  return {ErrorKind::kUnavailable,
          fmt::format("cannot reach the search server {}: {}", Address(),
                      timed ? curl_easy_strerror(code) : detail),
          // A server that wants another certificate of us may do no more than hang up.
          config_.endpoint.tls.enabled && !timed && code != CURLE_COULDNT_RESOLVE_HOST
              ? "check that it speaks TLS, and if it wants a client certificate, `cert_file` and "
                "`key_file` under `search.tls`"
              : "start it, or correct `search.url`: its address, and http:// or https://"};
}

}  // namespace freshet::search
