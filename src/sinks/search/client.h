#pragma once

#include <curl/curl.h>
#include <simdjson.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/search.h"
#include "core/backoff.h"
#include "core/error.h"
#include "core/time.h"

namespace freshet::search {

using Json = simdjson::dom::element;

// The member at a JSON pointer, such as /error/type. Empty or zero if there is none of that type.
std::string_view TextAt(Json json, std::string_view pointer);
uint64_t NumberAt(Json json, std::string_view pointer);
std::vector<Json> ItemsAt(Json json, std::string_view pointer);
std::vector<std::pair<std::string_view, Json>> MembersAt(Json json, std::string_view pointer);

// Whether a request, or an item of a bulk, that got this status may succeed a little later.
bool IsPassing(uint64_t status);

inline Backoff NewBackoff() { return {std::chrono::milliseconds(20), std::chrono::seconds(1)}; }

// One connection to OpenSearch or Elasticsearch, made on first use to the first host that takes
// it. For one thread. A reply is valid until the next request.
class Client {
 public:
  static constexpr std::chrono::seconds kLongestRequest{40};
  static constexpr std::chrono::seconds kLongestRead{10};  // For a GET.

  // A request ends early, with kUnavailable, once `*cancelled` is true.
  explicit Client(const SearchConfig& config, const std::atomic<bool>* cancelled = nullptr);

  void LimitRequests(std::chrono::seconds longest) { longest_ = longest; }

  // Returns the status. Throws kUnavailable if none comes, and kConfig if TLS fails.
  uint64_t SendOnce(const char* method, const std::string& path, std::string_view body = {});
  // The same, backing off while the status IsPassing().
  uint64_t Send(const char* method, const std::string& path, std::string_view body = {});
  // The same, but throws Failure() unless it succeeds.
  Json Call(const char* method, const std::string& path, std::string_view body = {});

  // Of the last reply.
  uint64_t status() const { return status_; }
  bool ok() const { return status_ / 100 == 2; }
  Json Parse();  // Not for a reply that holds users' documents. Throws kUnavailable.
  simdjson::padded_string_view Padded();
  std::string ErrorType();
  // These repeat the server's words, so they are not for a request about one document.
  std::string Reason();
  Error Failure();
  Error Unreadable() const;

  std::string Address() const { return hosts_[host_].Address(); }

 private:
  using Headers = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

  template <typename T>
  void Set(CURLoption option, T value) {
    curl_easy_setopt(curl_.get(), option, value);
  }
  Headers LogIn(std::string_view path, size_t body_bytes);
  Error Unreachable(CURLcode code) const;

  const SearchConfig& config_;
  const std::atomic<bool>* cancelled_;
  std::vector<Host> hosts_;
  size_t host_ = 0;
  std::string base_path_;
  std::chrono::seconds longest_ = kLongestRequest;
  std::vector<char> curl_error_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_;
  std::string request_;  // Its method and path, for errors.
  uint64_t status_ = 0;
  std::string reply_;
  simdjson::dom::parser parser_;
};

}  // namespace freshet::search
