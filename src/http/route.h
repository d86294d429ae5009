#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.h"

// What a route is written against. A handler runs on a thread of a pool, beside any number of
// others, and only for requests that the guard has let in. It may block.
namespace freshet::http {

// Becomes the reply {"error": {"cause", "cure"}}. So does any other Error that a handler throws:
// with 400 for kRejected, and 503 for the rest.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& cause, std::string cure)
      : Error(ErrorKind::kRejected, cause, std::move(cure)), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

struct Request {
  using Texts = std::map<std::string, std::string, std::less<>>;

  std::string method;
  std::string target;  // The path and the query, as they were sent.
  Texts params;        // Decoded: the placeholders of the route's path, and the query.
  std::vector<std::pair<std::string, std::string>> query;  // Decoded, as it came.
  Texts headers;                                           // By names in lower case.
  std::string body;

  // Nothing if it is absent.
  std::optional<std::string> Param(std::string_view name) const { return Find(params, name); }
  std::optional<std::string> Header(std::string_view name) const { return Find(headers, name); }

  // These throw a 400 that names the parameter.
  std::string Required(std::string_view name) const;
  uint64_t Number(std::string_view name, uint64_t fallback, uint64_t most) const;

 private:
  static std::optional<std::string> Find(const Texts& texts, std::string_view name) {
    const auto found = texts.find(name);
    return found == texts.end() ? std::nullopt : std::optional(found->second);
  }
};

// The body of a reply of server-sent events.
class EventStream {
 public:
  virtual ~EventStream() = default;

  // Sends whole events, each ending in a blank line. False once the client has gone, has taken
  // nothing for half a minute, or the server is stopping.
  virtual bool Write(std::string_view events) = 0;
  // The same answer with nothing to send. Ask at least every 250 ms while waiting: this is how the
  // server stops promptly, and it sends the comments that keep an idle stream open.
  virtual bool Alive() = 0;
};

struct Reply {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  // In place of `body`. Called once, after the headers have gone; the reply ends when it returns.
  // An Error that it throws is sent as an event named `error`.
  std::function<void(EventStream&)> follow;
  std::vector<std::pair<std::string, std::string>> headers;

  static Reply Json(std::string body) { return {.body = std::move(body)}; }
  static Reply Events(std::function<void(EventStream&)> follow) {
    return {.content_type = "text/event-stream", .follow = std::move(follow)};
  }
};

// To be called once, on any thread. It does not block.
using Respond = std::function<void(Reply)>;

enum class Access : uint8_t {
  kData,   // For those who pass the guard.
  kPage,   // A file of the console. It holds no data, and is what asks for the token.
  kProbe,  // For anybody.
};

struct Route {
  std::string method;  // Or * for any.
  // Such as /v1/keys/{key}. A placeholder takes one segment, and a last /* any number of them.
  std::string path;
  // The names that the query may have. Any other is refused, with the nearest of these.
  std::vector<std::string> query;
  std::function<Reply(const Request&)> handle;
  Access access = Access::kData;
  bool any_query = false;  // It judges Request::query itself, which is kept out of `params`.
  // More wait for a place, so a route whose server is down holds up no other.
  size_t most_at_once = 32;
  // In place of `handle`, for a route that is too hot for a thread. It runs on an event loop and
  // must not block. It either throws, or sees to it that there is a response.
  std::function<void(const Request&, const Respond&)> start;
};

// With the status that HttpError describes.
Reply ErrorReply(const Error& error);
// The same for whatever a handler throws. What is no Error is logged, and not shown.
Reply FailureReply(const std::exception& error);

using Routes = std::vector<Route>;

}  // namespace freshet::http
